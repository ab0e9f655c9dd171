#include "bridge/files/report.h"

#include <string.h>

/* When not all paths fit, each top-level directory gets an equal share, so that a flood in
 * node_modules cannot hide the one edit in src. No share is larger than this. */
#define SHARE_MAX 4096
#define ITEMS_MAX (4 * MIB)

static const char *const kind_names[CHANGE_KINDS] = {"added", "changed", "removed"};

/* The length of the first directory and its slash; 0 for a file at the top. */
static size_t group_len(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool same_group(const char *a, const char *b)
{
    return group_len(a) == group_len(b) && memcmp(a, b, group_len(a)) == 0;
}

static void report_add(struct report *report, enum change kind, const char *path)
{
    report->counts[kind]++;
    if (!same_group(path, buf_text(&report->group))) {
        buf_clear(&report->group);
        buf_add(&report->group, path, group_len(path));
        report->group_count = 0;
    }
    size_t size = strlen(path) + 1;
    if (report->group_count++ < SHARE_MAX && report->items.len < ITEMS_MAX &&
        buf_reserve(&report->items, 1 + size)) {
        buf_add_char(&report->items, (char)kind);
        buf_add(&report->items, path, size);
    }
}

bool has_changed(const struct entry *was, const struct entry *now)
{
    return !was || !now || was->ctime != now->ctime || was->size != now->size ||
           was->mode != now->mode || was->mtime != now->mtime || was->mtime_ns != now->mtime_ns ||
           was->type != now->type;
}

void report_pair(struct report *report, const struct entry *was, const struct entry *now,
                 size_t skipped)
{
    if (!now)
        report_add(report, CHANGE_REMOVED, was->path + skipped);
    else if (has_changed(was, now))
        report_add(report, was ? CHANGE_CHANGED : CHANGE_ADDED, now->path + skipped);
}

/* Lists the first `share` paths of each group that are of this kind, and returns how many. */
static uint64_t put_list(const struct report *report, enum change kind, size_t share, size_t max,
                         struct buf *out)
{
    uint64_t listed = 0;
    const char *previous = "";
    json_open_array(out, kind_names[kind]);
    for (size_t at = 0, rank = 0; at < report->items.len && out->len <= max; rank++) {
        const char *path = report->items.data + at + 1;
        rank = same_group(path, previous) ? rank : 0;
        if (rank < share && report->items.data[at] == (char)kind) {
            json_put_bytes_text(out, NULL, path);
            listed++;
        }
        at += strlen(path) + 2;
        previous = path;
    }
    json_close_array(out);
    return listed;
}

void report_write(const struct report *report, struct buf *out, size_t max)
{
    for (size_t share = SHARE_MAX;; share /= 2) {
        bool truncated = false;
        buf_clear(out);
        json_open_object(out, NULL);
        for (enum change kind = 0; kind < CHANGE_KINDS; kind++)
            truncated |= put_list(report, kind, share, max, out) < report->counts[kind];
        json_open_object(out, "counts");
        for (enum change kind = 0; kind < CHANGE_KINDS; kind++)
            json_put_u64(out, kind_names[kind], report->counts[kind]);
        json_close_object(out);
        json_put_bool(out, "truncated", truncated);
        json_close_object(out);
        if (out->len <= max || share == 0)
            return;
    }
}

void report_free(struct report *report)
{
    buf_free(&report->items);
    buf_free(&report->group);
}
