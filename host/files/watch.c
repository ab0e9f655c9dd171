/* Watches: the bridge sends an entry for each change. */
#include <stdlib.h>

#include "host/files/scan.h"

struct gw_watch {
    struct file_op op;
    gw_change change;
    bool ended;
};

const char *gw_change_kind_name(gw_change_kind kind)
{
    static const char *const names[] = {
        [GW_CHANGE_ADDED] = "added",       [GW_CHANGE_CHANGED] = "changed",
        [GW_CHANGE_REMOVED] = "removed",   [GW_CHANGE_SKIPPED] = "skipped",
        [GW_CHANGE_CONFLICT] = "conflict", [GW_CHANGE_OVERFLOW] = "overflow",
        [GW_CHANGE_GUARDED] = "guarded",
    };
    return (size_t)kind < COUNT_OF(names) && names[kind] ? names[kind] : "unknown";
}

/* The first entry only says that the bridge is ready. */
static gw_code begin(struct file_op *op, const char *path, const char *const *exclude,
                     gw_error *error)
{
    struct buf members = {0}, lines = {0};
    gw_code code = join_patterns(exclude, &lines, error);
    if (!code) {
        json_put_bytes_text(&members, "path", path);
        put_patterns(&members, "exclude", (const char *[]){lines.data, NULL});
        code = file_op_start(op, "fs.watch", &members, FILE_OP_RECEIVES, error);
    }
    buf_free(&lines);
    struct entry ready;
    return code || entry_read(&op->channel, &ready) ? code : file_op_explain(op, error);
}

gw_code gw_watch_open(gw_view *view, const char *path, const gw_watch_options *options,
                      gw_watch **watch, gw_error *error)
{
    gw_watch_options how;
    *watch = NULL;
    gw_code code = options_read(&how, sizeof how, options, error);
    if (code || (code = loop_admit(view->client->loop, NULL, error)))
        return code;
    gw_watch *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);

    file_op_init(&made->op, view->client);
    code = begin(&made->op, path, how.exclude, error);
    if (!code)
        *watch = made;
    else
        gw_watch_close(made);
    return code;
}

/* 0 for an action from a later release. */
static gw_change_kind kind_of(enum entry_action action)
{
    return action == ACTION_MAKE       ? GW_CHANGE_ADDED
           : action == ACTION_SETTLE   ? GW_CHANGE_CHANGED
           : action == ACTION_REMOVE   ? GW_CHANGE_REMOVED
           : action == ACTION_OVERFLOW ? GW_CHANGE_OVERFLOW
                                       : 0;
}

gw_code gw_watch_next(gw_watch *watch, const gw_change **change, int timeout_ms, gw_error *error)
{
    struct file_op *op = &watch->op;
    *change = NULL;
    if (loop_admit(op->client->loop, watch, error))
        return GW_ERR_INVALID;
    bool ok = file_op_allow(op, timeout_ms);
    for (struct entry entry; !watch->ended; watch->ended = !entry.path) {
        if (!ok || !entry_read(&op->channel, &entry))
            return file_op_explain(op, error);
        watch->change =
            (gw_change){kind_of(entry.action), entry.type == ENTRY_DIRECTORY, entry.path};
        if (watch->change.kind != 0) {
            *change = &watch->change;
            return GW_OK;
        }
    }
    return GW_END;
}

void gw_watch_close(gw_watch *watch)
{
    if (!watch || !loop_may_free(watch->op.client->loop, watch))
        return;
    file_op_close(&watch->op);
    free(watch);
}
