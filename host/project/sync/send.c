/* The push of a sync: a pull's merge of whole files, the other way. It asks the sandbox only about
 * the paths that the user has changed, and replaces only what is still as both sides last had it.
 */
#include <string.h>

#include "host/core/timing.h"
#include "host/files/carry.h"
#include "host/project/pulled.h"
#include "host/project/sync/sync.h"

#define MILLISECOND_NS 1000000
#define COARSEST_TICK  (2000 * (uint64_t)MILLISECOND_NS) /* of a file system's times */

/* What becomes of an entry of `ours`. */
#define LEFT   ACTION_NONE
#define SENT   ACTION_MAKE
#define AGREED ACTION_SETTLE

struct send {
    gw_sync *sync;
    const char *to;
    struct file_op local; /* takes the faults of the work on the host */
    struct tree tree;
    struct pulled pulled;
    struct manifest files;
    /* Side by side: the user's changes and the directories above them, and what the sandbox has. */
    struct manifest ours, theirs;
    struct manifest steps, made;
};

static struct fault *fault_of(struct send *send)
{
    return &send->local.channel.fault;
}

static bool is_directory(const struct entry *entry)
{
    return entry && entry->type == ENTRY_DIRECTORY;
}

/* ---- What the user has changed ---- */

/* A file that was as new as the last comparison may have changed since within the same tick. */
static bool looks_untouched(const struct send *send, const struct entry *was,
                            const struct entry *now)
{
    if (!was || !now || now->type != ENTRY_FILE)
        return entry_same(was, now);
    return entry_same_status(was, now) && was->ctime == now->ctime &&
           now->ctime + COARSEST_TICK < send->pulled.compared_at;
}

static bool add_ways_to(struct send *send, const char *path)
{
    const struct entry *parent = manifest_find_parent(&send->files, path);
    return !parent || !*parent->path || !manifest_precedes(&send->ours, parent->path) ||
           (add_ways_to(send, parent->path) && manifest_add(&send->ours, parent, fault_of(send)));
}

/* What is here but not listed is ignored or excluded by now. It is neither sent nor deleted. */
static bool look_at(struct send *send, struct entry *was, const struct entry *listed)
{
    const char *path = listed ? listed->path : was->path;
    struct entry now;
    if (!send->tree.channel->ops->pulse(send->tree.channel) ||
        !tree_describe(&send->tree, path, &now))
        return false;
    if (now.type == ENTRY_OTHER || (!listed && now.type != ENTRY_MISSING))
        return true;
    send->pulled.is_stale = true;
    bool is_same = entry_same(was, &now);
    if (was) {
        was->mode = is_same ? now.mode : was->mode;
        was->mtime = now.mtime;
        was->mtime_ns = now.mtime_ns;
        was->ctime = is_same ? now.ctime : 0;
    }
    return is_same || (add_ways_to(send, path) && manifest_add(&send->ours, &now, fault_of(send)));
}

static gw_code find_ours(struct send *send, gw_error *error)
{
    uint64_t started_at = calendar_now() * MILLISECOND_NS;
    struct manifest *shared = &send->pulled.shared;
    gw_code code = sync_list(send->sync, shared, &send->files, error);
    struct pairing pairing = {.left = shared, .right = &send->files};
    for (const struct entry *was, *now; !code && next_pair(&pairing, &was, &now);)
        if (*(was ? was : now)->path && !looks_untouched(send, was, now) &&
            !look_at(send, was ? manifest_at(shared, pairing.left_at - 1) : NULL, now))
            code = file_op_explain(&send->local, error);
    send->pulled.compared_at = started_at;
    return code;
}

/* ---- Judging ---- */

static void conflict(struct send *send, struct entry *ours)
{
    ours->action = LEFT;
    report_add(&send->sync->report, &(gw_change){GW_CHANGE_CONFLICT, false, ours->path});
}

static void judge_each(struct send *send)
{
    const char *blocked = NULL; /* our directory, where the agent has put something else */
    for (size_t i = 0; i < send->ours.count; i++) {
        struct entry *ours = manifest_at(&send->ours, i);
        const struct entry *theirs = manifest_at(&send->theirs, i);
        const struct entry *was = manifest_find(&send->pulled.shared, ours->path);
        bool is_blocked = blocked && path_is_below(ours->path, blocked);
        if (entry_same(ours, theirs))
            ours->action = AGREED;
        else if (!is_blocked && entry_same(theirs, was))
            ours->action = SENT;
        else if (!is_directory(ours) || !(is_blocked || is_directory(was)))
            conflict(send, ours);
        if (is_directory(ours) && !is_directory(theirs) && theirs->type != ENTRY_MISSING &&
            ours->action == LEFT)
            blocked = ours->path;
    }
}

/* Whether the sandbox's directory holds anything, ignored or not, that the push would leave. */
static gw_code holds_more(struct send *send, const char *directory, bool *found, gw_error *error)
{
    struct manifest inside = {0};
    struct buf path = {0};
    size_t top_len = strlen(send->to) + 1;
    gw_code code = buf_printf(&path, "%s/%s", send->to, directory) ? GW_OK : fail_no_memory(error);
    struct walk walk = {.top = path.data, .lenient = true};
    if (!code)
        code = scan_sandbox(send->sync->view->client, &walk, &inside, error);
    *found = false;
    for (size_t i = 1; !code && !*found && i < inside.count; i++) {
        buf_truncate(&path, top_len + strlen(directory));
        const struct entry *ours = path_append(&path, manifest_at(&inside, i)->path)
                                       ? manifest_find(&send->ours, path.data + top_len)
                                       : NULL;
        *found = !ours || ours->action != SENT;
    }
    manifest_free(&inside);
    buf_free(&path);
    return code;
}

/* A directory that stays cannot become a file. It keeps its .gitignore too, or else what the
 * sandbox has built in it would come back. */
static gw_code judge_directories(struct send *send, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; !code && i < send->ours.count; i++) {
        struct entry *ours = manifest_at(&send->ours, i);
        const struct entry *parent = manifest_find_parent(&send->ours, ours->path);
        bool stays = false;
        if (ours->action != SENT)
            continue;
        if (entry_is_leaf(ours) && is_directory(manifest_at(&send->theirs, i)))
            code = holds_more(send, ours->path, &stays, error);
        else if (parent && !is_directory(parent) &&
                 strcmp(path_name(ours->path), ".gitignore") == 0)
            code = holds_more(send, parent->path, &stays, error);
        if (stays && entry_is_leaf(ours))
            conflict(send, ours);
        else if (stays)
            ours->action = LEFT;
    }
    return code;
}

/* ---- Sending ---- */

/* The step before it says what the bridge must find there. */
static bool add_step(struct send *send, const struct entry *step, enum entry_action action,
                     const struct entry *present)
{
    return (!entry_is_leaf(present) || manifest_add(&send->steps, present, fault_of(send))) &&
           manifest_add_step(&send->steps, step, action, fault_of(send));
}

static bool plan(struct send *send)
{
    bool ok = true;
    for (size_t i = send->ours.count; ok && i-- > 0;) {
        const struct entry *ours = manifest_at(&send->ours, i);
        const struct entry *theirs = manifest_at(&send->theirs, i);
        bool prunes = is_directory(theirs) && ours->type == ENTRY_MISSING;
        if (ours->action == SENT && theirs->type != ENTRY_MISSING &&
            !(entry_is_leaf(ours) && entry_is_leaf(theirs)))
            ok = add_step(send, theirs, prunes ? ACTION_PRUNE : ACTION_REMOVE, theirs);
    }
    for (size_t i = 0; ok && i < send->ours.count; i++) {
        const struct entry *ours = manifest_at(&send->ours, i);
        if (ours->action == SENT && ours->type != ENTRY_MISSING)
            ok = add_step(send, ours, ACTION_MAKE, manifest_at(&send->theirs, i));
    }
    return ok;
}

static void announce(struct send *send)
{
    for (size_t i = 0; i < send->ours.count; i++) {
        const struct entry *ours = manifest_at(&send->ours, i);
        bool was_leaf = entry_is_leaf(manifest_at(&send->theirs, i));
        gw_change_kind kind = !entry_is_leaf(ours) ? GW_CHANGE_REMOVED
                              : was_leaf           ? GW_CHANGE_CHANGED
                                                   : GW_CHANGE_ADDED;
        if (ours->action == SENT && (was_leaf || entry_is_leaf(ours)))
            report_add(&send->sync->report, &(gw_change){kind, false, ours->path});
    }
}

static gw_code carry(struct send *send, gw_error *error)
{
    struct carrying carrying = {
        .client = send->sync->view->client,
        .from = send->sync->folder,
        .to = send->to,
        .steps = &send->steps,
        .edits = true,
    };
    gw_code code = pulled_save(&send->pulled, send->sync->project, &send->ours, true, error);
    announce(send);
    return code ? code : carry_up(&carrying, NULL, &send->made, error);
}

/* ---- Remembering ---- */

/* A directory that could not go still counts as shared, so that no pull takes it for a new one. */
static gw_code find_stayers(struct send *send, gw_error *error)
{
    struct manifest pruned = {0}, found = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < send->steps.count; i++)
        ok = manifest_at(&send->steps, i)->action != ACTION_PRUNE ||
             manifest_add(&pruned, manifest_at(&send->steps, i), fault_of(send));
    gw_code code = ok ? fetch_digests(send->sync->view->client, send->to, &pruned, &found, error)
                      : file_op_explain(&send->local, error);
    for (size_t i = 0; !code && i < found.count; i++)
        if (is_directory(manifest_at(&found, i)))
            manifest_find(&send->ours, manifest_at(&found, i)->path)->action = LEFT;
    manifest_free(&pruned);
    manifest_free(&found);
    return code;
}

/* Files count as they were sent, which may be later than they were judged. */
static gw_code remember(struct send *send, gw_error *error)
{
    for (size_t i = 0; i < send->ours.count; i++) {
        struct entry *ours = manifest_at(&send->ours, i);
        bool is_shared =
            ours->action == AGREED || (ours->action == SENT && ours->type == ENTRY_MISSING);
        ours->action = is_shared ? ACTION_MAKE : ACTION_NONE;
    }
    struct manifest *shared = &send->pulled.shared;
    return manifest_apply(shared, &send->ours, true, fault_of(send)) &&
                   manifest_apply(shared, &send->made, false, fault_of(send))
               ? pulled_save(&send->pulled, send->sync->project, &(struct manifest){0}, false,
                             error)
               : file_op_explain(&send->local, error);
}

static gw_code run(struct send *send, gw_error *error)
{
    gw_sync *sync = send->sync;
    gw_code code = pulled_load(&send->pulled, sync->project, sync->folder, &send->tree, error);
    if (code || (code = find_ours(send, error)) || !send->pulled.is_stale ||
        (code = fetch_digests(sync->view->client, send->to, &send->ours, &send->theirs, error)))
        return code;
    judge_each(send);
    if ((code = judge_directories(send, error)))
        return code;
    if (!plan(send))
        return file_op_explain(&send->local, error);
    if (send->steps.count > 0 && !(code = carry(send, error)))
        code = find_stayers(send, error);
    return code ? code : remember(send, error);
}

gw_code sync_send(gw_sync *sync, gw_error *error)
{
    struct send send = {.sync = sync, .to = gw_project_directory(sync->project)};
    file_op_init(&send.local, sync->view->client);
    gw_code code = tree_open(&send.tree, sync->folder, 0, &send.local.channel, NULL)
                       ? run(&send, error)
                       : file_op_explain(&send.local, error);
    tree_close(&send.tree);
    file_op_close(&send.local);
    pulled_free(&send.pulled);
    manifest_free(&send.files);
    manifest_free(&send.ours);
    manifest_free(&send.theirs);
    manifest_free(&send.steps);
    manifest_free(&send.made);
    return code;
}
