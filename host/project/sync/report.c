#include "host/project/sync/report.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/disk/entry.h"

#define LINES_MAX 20
#define SHOWN_MAX 300 /* of a path */

struct item {
    gw_change change; /* first, so that a list of items is one of changes */
    size_t order, stem;
    const char *why;
    char path[];
};

static struct item **items_of(const struct sync_report *report, size_t *count)
{
    *count = report->items.len / sizeof(struct item *);
    return (struct item **)(void *)report->items.data;
}

static void add(struct sync_report *report, gw_change_kind kind, const char *path, size_t stem,
                const char *why)
{
    size_t size = strlen(path) + 1;
    struct item *item = malloc(sizeof *item + size);
    if (!item || !buf_add(&report->items, (void *)&item, sizeof(struct item *))) {
        free(item);
        report->failed = true;
        return;
    }
    *item = (struct item){{kind, false, item->path}, report->items.len, stem, why};
    memcpy(item->path, path, size);
}

void report_add(struct sync_report *report, const gw_change *change)
{
    if (change->kind == GW_CHANGE_CONFLICT ||
        (change->kind != GW_CHANGE_SKIPPED && !change->is_directory))
        add(report, change->kind, change->path, strlen(change->path), NULL);
}

void report_guarded(struct sync_report *report, const char *path, size_t stem, const char *why)
{
    add(report, GW_CHANGE_GUARDED, path, stem, why);
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    int order = path_compare(a->path, b->path);
    return order ? order : a->order < b->order ? -1 : 1;
}

static void keep_last_words(struct sync_report *report)
{
    size_t count, kept = 0;
    struct item **items = items_of(report, &count);
    if (count > 0)
        qsort((void *)items, count, sizeof(struct item *), compare_items);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && strcmp(items[i]->path, items[i + 1]->path) == 0)
            free(items[i]);
        else
            items[kept++] = items[i];
    }
    buf_truncate(&report->items, kept * sizeof(struct item *));
}

/* ---- The notice ---- */

static bool is_held(const struct item *item)
{
    return item->change.kind == GW_CHANGE_CONFLICT || item->change.kind == GW_CHANGE_GUARDED;
}

static bool shares_line(const struct item *first, const struct item *other)
{
    return first->why && other->why == first->why && other->stem == first->stem &&
           strncmp(first->path, other->path, first->stem + 1) == 0;
}

static void say(struct sync_report *report, gw_loop *loop, const char *format, ...)
    PRINTF_LIKE(3, 4);

static void say(struct sync_report *report, gw_loop *loop, const char *format, ...)
{
    struct buf *notice = &report->notice;
    buf_add_text(notice, notice->len > 0 ? "\n" : "");
    size_t start = notice->len;
    va_list args;
    va_start(args, format);
    bool ok = buf_vprintf(notice, format, args);
    va_end(args);
    if (!ok)
        return;
    text_defuse_line(notice->data + start);
    loop_log(loop, GW_LOG_WARNING, "%s", notice->data + start);
}

static void say_held(struct sync_report *report, gw_loop *loop, const struct item *item,
                     size_t count)
{
    if (!item->why)
        say(report, loop, "%.*s was changed both here and in the sandbox, and each keeps its own",
            SHOWN_MAX, item->path);
    else if (count == 1)
        say(report, loop, "the agent's change to %.*s stays in the sandbox, since %s", SHOWN_MAX,
            item->path, item->why);
    else
        say(report, loop, "the agent's %zu changes in %.*s/ stay in the sandbox, since %s", count,
            (int)min_u64(item->stem, SHOWN_MAX), item->path, item->why);
}

static void write_notice(struct sync_report *report, gw_loop *loop, const char *directory)
{
    size_t count, lines = 0, untold = 0;
    struct item **items = items_of(report, &count);
    bool is_any_guarded = false;
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && shares_line(items[i], items[i + run]);)
            run++;
        if (!is_held(items[i]))
            continue;
        report->public.held_count += run;
        is_any_guarded |= items[i]->why != NULL;
        if (lines++ < LINES_MAX)
            say_held(report, loop, items[i], run);
        else
            untold += run;
    }
    if (untold > 0)
        say(report, loop, "%zu more %s held back", untold, untold > 1 ? "were" : "was");
    if (lines > 0)
        say(report, loop,
            "to settle a file, copy the version that you want with `gangway cp`; the agent's are "
            "in the sandbox, under %.*s",
            SHOWN_MAX, directory);
    if (is_any_guarded)
        loop_log(loop, GW_LOG_INFO, "gw_sync_options.allow lets such changes through");
}

gw_code report_finish(struct sync_report *report, gw_loop *loop, const char *directory,
                      gw_error *error)
{
    keep_last_words(report);
    write_notice(report, loop, directory);
    report->public.changes = (const void *)items_of(report, &report->public.change_count);
    report->public.notice = report->notice.len > 0 ? report->notice.data : NULL;
    return report->failed || report->notice.failed ? fail_no_memory(error) : GW_OK;
}

void report_free(struct sync_report *report)
{
    size_t count;
    struct item **items = items_of(report, &count);
    for (size_t i = 0; i < count; i++)
        free(items[i]);
    buf_free(&report->items);
    buf_free(&report->notice);
    *report = (struct sync_report){0};
}
