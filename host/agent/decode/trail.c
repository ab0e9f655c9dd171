/* What a turn leaves behind: the files that it changed, and the point that the conversation
 * reached.
 *
 * In the sandbox, a filter takes stock of the files at each of the driver's cues. Its reports come
 * ahead of the lines that caused them, and each says what has changed since the one before. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/conversation.h"

#define LISTS_MAX (64 * KIB)
#define PATHS_MAX (64 * KIB) /* more than fit in two reports of an honest bridge */

/* ---- Joining two lists of changes ---- */

enum kind { ADDED, CHANGED, REMOVED, UNCHANGED };
static const char *const kind_names[] = {"added", "changed", "removed"};

struct file_change {
    const char *path;
    enum kind kind;
    bool is_later;
};

struct joined {
    struct buf changes;
    uint64_t counts[UNCHANGED + 1];
    bool is_truncated;
};

static void gather(struct joined *joined, struct json report, bool is_later)
{
    joined->is_truncated |= json_is_true(json_get(report, "truncated"));
    for (enum kind kind = ADDED; kind < UNCHANGED; kind++) {
        joined->counts[kind] +=
            json_u64_or(json_get(json_get(report, "counts"), kind_names[kind]), 0);
        JSON_EACH (path, json_get(report, kind_names[kind])) {
            struct file_change change = {json_bytes_text(path), kind, is_later};
            if (change.path && joined->changes.len < PATHS_MAX * sizeof change)
                buf_add(&joined->changes, &change, sizeof change);
        }
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct file_change *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : a->is_later - b->is_later;
}

static void fold(struct joined *joined, struct file_change *first, struct file_change *then)
{
    bool was_there = first->kind != ADDED, is_there = then->kind != REMOVED;
    joined->counts[first->kind] = excess(joined->counts[first->kind], 1);
    joined->counts[then->kind] = excess(joined->counts[then->kind], 1);
    first->kind = UNCHANGED;
    then->kind = was_there ? (is_there ? CHANGED : REMOVED) : (is_there ? ADDED : UNCHANGED);
    joined->counts[then->kind]++;
}

static void put_joined(struct joined *joined, struct buf *out)
{
    struct file_change *changes = (struct file_change *)(void *)joined->changes.data;
    size_t count = joined->changes.len / sizeof *changes;
    if (count > 0)
        qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = 1; i < count; i++)
        if (strcmp(changes[i - 1].path, changes[i].path) == 0)
            fold(joined, &changes[i - 1], &changes[i]);
    json_open_object(out, NULL);
    for (enum kind kind = ADDED; kind < UNCHANGED; kind++) {
        json_open_array(out, kind_names[kind]);
        for (size_t i = 0; i < count; i++) {
            bool fits = out->len + strlen(changes[i].path) < LISTS_MAX - KIB;
            if (changes[i].kind == kind && fits)
                json_put_bytes_text(out, NULL, changes[i].path);
            joined->is_truncated |= changes[i].kind == kind && !fits;
        }
        json_close_array(out);
    }
    json_open_object(out, "counts");
    for (enum kind kind = ADDED; kind < UNCHANGED; kind++)
        json_put_u64(out, kind_names[kind], joined->counts[kind]);
    json_close_object(out);
    json_put_bool(out, "truncated", joined->is_truncated);
    json_close_object(out);
}

static void add_changes(struct conversation *talk, struct json later)
{
    struct buf *sum = &talk->changes, out = {0};
    struct json_doc doc = {0};
    struct joined joined = {0};
    if (sum->len > 0) {
        gather(&joined, json_parse(&doc, sum->data, sum->len, JSON_DEPTH_MAX), false);
        gather(&joined, later, true);
        put_joined(&joined, &out);
    } else {
        json_put_value(&out, NULL, later);
    }
    talk->out_of_memory |= out.failed || joined.changes.failed;
    buf_free(sum);
    *sum = out;
    buf_free(&joined.changes);
    json_doc_free(&doc);
}

/* ---- Reports ---- */

static void keep(char *out, size_t size, struct json value)
{
    const char *text = json_bytes_text(value);
    (void)snprintf(out, size, "%s", text ? text : "");
}

/* A turn that only talked has changed nothing, whatever happened meanwhile. */
void report_files(struct conversation *talk)
{
    const struct turn_state *turn = &talk->turn;
    if (!turn->used_tools || !turn->is_scanned || !talk->changes.len ||
        talk->files_turn >= talk->turn_number)
        return;
    talk->files_turn = talk->turn_number;
    emit(talk, (gw_event){.type = GW_EVENT_FILES, .json = talk->changes.data});
}

void read_stock(struct conversation *talk, struct json report)
{
    struct turn_state *turn = &talk->turn;
    struct json changes = json_get(report, "changes");
    bool begins = json_is(json_get(report, "gangway_cue"), "begin");
    keep(talk->snapshot, sizeof talk->snapshot, json_get(report, "snapshot"));
    keep(talk->problem, sizeof talk->problem, json_get(report, "problem"));
    if (turn->active && turn->awaits_baseline) {
        turn->awaits_baseline = !begins;
        memcpy(turn->before, talk->snapshot, SNAPSHOT_SIZE);
        return;
    }
    /* The report of a line that could not be held back comes after it. */
    bool is_late = !begins && json_is_true(json_get(report, "late"));
    if (!(turn->active || is_late) || json_type(changes) != JSON_OBJECT)
        return;
    add_changes(talk, changes);
    turn->is_scanned = true;
    if (!*turn->left_out)
        keep(turn->left_out, sizeof turn->left_out, json_get(report, "left_out"));
    if (!turn->active)
        report_files(talk);
}

/* ---- Points of the conversation ---- */

void report_conversation(struct conversation *talk, const char *id)
{
    if (id && strcmp(id, talk->id) == 0)
        return;
    if (!id || !talk->forks)
        talk->point = (struct point){0};
    talk->forks = false;
    set_id(talk->id, id);
}

void report_point(struct conversation *talk, const char *entry)
{
    if (!entry || !*entry)
        return;
    set_id(talk->point.conversation, talk->id);
    set_id(talk->point.entry, entry);
    *talk->point.notice = '\0';
}

void point_save(const struct point *point, struct buf *out, const char *key)
{
    json_open_object(out, key);
    json_put_text(out, "conversation", point->conversation);
    json_put_text(out, "entry", point->entry);
    json_put_text(out, "notice", *point->notice ? point->notice : NULL);
    json_close_object(out);
}

void point_load(struct point *point, struct json saved)
{
    keep(point->conversation, sizeof point->conversation, json_get(saved, "conversation"));
    keep(point->entry, sizeof point->entry, json_get(saved, "entry"));
    keep(point->notice, sizeof point->notice, json_get(saved, "notice"));
}
