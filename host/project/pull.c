/* gw_pull(): a merge of whole files. Each path has a state that both sides once shared, theirs in
 * the result, and ours on the host. */
#include "host/project/pull.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/files/carry.h"
#include "host/files/copy_options.h"
#include "host/files/plan.h"
#include "host/project/history.h"
#include "host/project/outside.h"
#include "host/project/pulled.h"
#include "host/project/snapshot.h"
#include "protocol/disk/disk.h"

struct pull {
    gw_project *project;
    const char *to;
    struct pull_filter *filter; /* or NULL */
    gw_copy_options options;
    struct copy_callbacks callbacks;
    struct file_op local; /* takes the faults of the work on the host */
    struct result result;
    struct pulled pulled;
    /* The changes that the result holds beyond what is shared. One has ACTION_MAKE once it is sure
     * to be shared by the end, and ACTION_REMOVE if it is to be dropped. */
    struct manifest theirs;
    /* For each path that is to change, side by side: what the host has, and what it gets. */
    struct manifest before, after;
    struct manifest steps;
    struct manifest displaced; /* the steps for files that only a snapshot still holds */
    struct tree_guard guard;
    size_t conflicts;
    char first_conflict[300];
};

static struct fault *fault_of(struct pull *pull)
{
    return &pull->local.channel.fault;
}

static bool is_directory(const struct entry *entry)
{
    return entry && entry->type == ENTRY_DIRECTORY;
}

/* ---- Judging ---- */

static bool conflict(struct pull *pull, struct entry *entry)
{
    entry->action = ACTION_REMOVE;
    if (pull->conflicts++ == 0)
        (void)snprintf(pull->first_conflict, sizeof pull->first_conflict, "%s", entry->path);
    tell_change(&pull->options, GW_CHANGE_CONFLICT, entry);
    return true;
}

struct pull_search {
    const struct pull *pull;
    bool found;
};

static enum walk_verdict find_stayer(void *user, const struct sighting *seen)
{
    struct pull_search *search = user;
    const struct entry *theirs = manifest_find(&search->pull->theirs, seen->entry.path);
    search->found |= !theirs;
    return search->found ? WALK_PAST : WALK_ON;
}

/* Whether our directory holds anything, ignored or not, that the pull would leave there. */
static bool holds_more(struct pull *pull, const char *directory, bool *found)
{
    struct pull_search search = {.pull = pull};
    struct walk walk = {
        .top = pull->to,
        .start = directory,
        .drafts = DRAFTS_SHOWN,
        .visit = find_stayer,
        .user = &search,
    };
    bool ok = walk_tree(&walk, fault_of(pull));
    *found = search.found;
    return ok;
}

/* Whether something of ours that is no directory stands where `path` needs one. */
static bool is_blocked(struct pull *pull, struct tree *tree, const char *path, bool *blocked)
{
    struct entry ours = {0};
    const struct entry *parent = manifest_find_parent(&pull->result.tree, path);
    for (; ours.type == ENTRY_MISSING && parent && *parent->path;
         parent = manifest_find_parent(&pull->result.tree, parent->path)) {
        /* One that changes is judged in its own right. */
        if (manifest_find(&pull->theirs, parent->path))
            break;
        if (!tree_describe(tree, parent->path, &ours))
            return false;
    }
    *blocked = ours.type != ENTRY_MISSING && ours.type != ENTRY_DIRECTORY;
    return true;
}

static bool judge(struct pull *pull, struct tree *tree, struct entry *theirs)
{
    theirs->action = theirs->type == ENTRY_OTHER ? ACTION_NONE : ACTION_MAKE;
    if (theirs->type == ENTRY_OTHER) {
        tell_change(&pull->options, GW_CHANGE_SKIPPED, theirs);
        return true;
    }
    struct entry ours;
    bool is_stuck = false;
    if (!tree_describe(tree, theirs->path, &ours))
        return false;
    if (entry_same(&ours, theirs))
        return true;
    if (!entry_same(&ours, manifest_find(&pull->pulled.shared, theirs->path)))
        return conflict(pull, theirs);
    if ((is_directory(&ours) && !holds_more(pull, ours.path, &is_stuck)) ||
        (ours.type == ENTRY_MISSING && !is_blocked(pull, tree, ours.path, &is_stuck)))
        return false;
    /* A directory that has only gone may stay, for the sake of what else it holds. */
    if (is_stuck)
        return theirs->type == ENTRY_MISSING || conflict(pull, theirs);
    if (theirs->type == ENTRY_FILE)
        theirs->action = ACTION_NONE; /* it may yet go before it is fetched */
    return manifest_add(&pull->before, &ours, fault_of(pull)) &&
           manifest_add(&pull->after, theirs, fault_of(pull));
}

/* What was shared after the push is not in the record, so the result lacks it if the sandbox's git
 * ignores it. That must not pass for a removal. */
static gw_code add_ignored(struct pull *pull, gw_error *error)
{
    const gw_project *project = pull->project;
    struct result *result = &pull->result;
    struct manifest unseen = {0}, found = {0};
    bool ok = true;
    struct pairing pairing = {.left = &pull->pulled.shared, .right = &result->tree};
    for (const struct entry *was, *now; ok && next_pair(&pairing, &was, &now);)
        ok = now || manifest_find(&project->history.seen, was->path) ||
             manifest_find(&result->unmarked, was->path) ||
             manifest_add(&unseen, was, fault_of(pull));
    gw_code code = ok ? fetch_digests(project->view->client, gw_project_directory(project), &unseen,
                                      &found, error)
                      : GW_OK;
    for (size_t i = 0; i < found.count; i++)
        manifest_at(&found, i)->action = ACTION_MAKE;
    if (!code && !(ok && manifest_apply(&result->tree, &found, false, fault_of(pull)) &&
                   manifest_apply(&result->unmarked, &found, false, fault_of(pull))))
        code = file_op_explain(&pull->local, error);
    manifest_free(&unseen);
    manifest_free(&found);
    return code;
}

static gw_code find_theirs(struct pull *pull, struct tree *tree, gw_error *error)
{
    const struct manifest *shared = &pull->pulled.shared;
    gw_code code = pulled_load(&pull->pulled, pull->project, pull->to, tree, error);
    if (code || (code = add_ignored(pull, error)))
        return code;
    if (!manifest_changes(shared, &pull->result.tree, &pull->theirs, fault_of(pull)))
        return file_op_explain(&pull->local, error);
    return pull->filter && pull->theirs.count > 0
               ? pull->filter->sift(pull->filter, shared, &pull->theirs, error)
               : GW_OK;
}

static bool drop_marked(struct manifest *changes, struct fault *fault)
{
    struct manifest kept = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < changes->count; i++)
        ok = manifest_at(changes, i)->action == ACTION_REMOVE ||
             manifest_add(&kept, manifest_at(changes, i), fault);
    manifest_free(changes);
    *changes = kept;
    return ok;
}

/* A change that is dropped may stand in the way of others, so all are then judged again. */
static bool judge_each(struct pull *pull, struct tree *tree)
{
    bool ok;
    do {
        pull->conflicts = 0;
        manifest_free(&pull->before);
        manifest_free(&pull->after);
        ok = drop_marked(&pull->theirs, fault_of(pull));
        for (size_t i = 0; ok && i < pull->theirs.count; i++)
            ok = tree->channel->ops->pulse(tree->channel) &&
                 judge(pull, tree, manifest_at(&pull->theirs, i));
    } while (ok && pull->filter && pull->conflicts > 0);
    return ok;
}

static gw_code judge_all(struct pull *pull, gw_error *error)
{
    struct tree tree;
    gw_code code = tree_open(&tree, pull->to, 0, &pull->local.channel, NULL)
                       ? find_theirs(pull, &tree, error)
                       : file_op_explain(&pull->local, error);
    bool ok = !code && judge_each(pull, &tree);
    tree_close(&tree);
    if (!ok)
        return code ? code : file_op_explain(&pull->local, error);
    if (pull->conflicts == 0)
        return GW_OK;
    return fail(error, GW_ERR_CONFLICT,
                "nothing was pulled, because %s%s changed both here and in the sandbox; put your "
                "version aside and pull again, or merge a patch from `gangway diff`",
                pull->first_conflict, pull->conflicts > 1 ? " and others were" : " was");
}

/* ---- Planning ---- */

static bool add_removal(struct pull *pull, const struct entry *before, const struct entry *after)
{
    if (before->type == ENTRY_MISSING || (entry_is_leaf(before) && entry_is_leaf(after)))
        return true;
    bool prunes = is_directory(before) && after->type == ENTRY_MISSING;
    return manifest_add_step(&pull->steps, before, prunes ? ACTION_PRUNE : ACTION_REMOVE,
                             fault_of(pull));
}

/* It is dated now, as an edit is, so that build tools see it whatever the sandbox's clock says. */
static bool add_making(struct pull *pull, const struct entry *before, const struct entry *after)
{
    if (after->type == ENTRY_MISSING)
        return true;
    struct entry step = *after;
    step.mtime_ns = UTIME_NOW;
    if (before->type == ENTRY_FILE && after->type == ENTRY_FILE &&
        !((before->mode ^ after->mode) & S_IXUSR))
        step.mode = before->mode;
    bool is_displaced =
        after->type == ENTRY_FILE && !result_is_in_place(pull->project, &pull->result, after);
    return manifest_add_step(is_displaced ? &pull->displaced : &pull->steps, &step, ACTION_MAKE,
                             fault_of(pull));
}

static gw_code plan(struct pull *pull, gw_error *error)
{
    bool ok = true;
    for (size_t i = pull->before.count; ok && i-- > 0;)
        ok = add_removal(pull, manifest_at(&pull->before, i), manifest_at(&pull->after, i));
    for (size_t i = 0; ok && i < pull->before.count; i++)
        ok = add_making(pull, manifest_at(&pull->before, i), manifest_at(&pull->after, i));
    if (!ok)
        return file_op_explain(&pull->local, error);
    if (pull->displaced.count == 0 || pull->project->diff_problem.len == 0)
        return GW_OK;
    return fail(error, GW_ERR_UNSUPPORTED,
                "nothing was pulled, because a later step changed or removed %.300s%s, and without "
                "git the sandbox could keep no copy of the agent's version; `gangway cp -r` gets "
                "the files as they are now",
                manifest_at(&pull->displaced, 0)->path,
                pull->displaced.count > 1 ? " and others" : "");
}

static void announce(const struct pull *pull)
{
    for (size_t i = 0; i < pull->before.count; i++) {
        const struct entry *before = manifest_at(&pull->before, i);
        const struct entry *after = manifest_at(&pull->after, i);
        if (after->type == ENTRY_MISSING)
            tell_change(&pull->options, GW_CHANGE_REMOVED, before);
        else
            tell_change(&pull->options,
                        before->type == ENTRY_MISSING ? GW_CHANGE_ADDED : GW_CHANGE_CHANGED, after);
    }
}

/* ---- Writing ---- */

/* A download takes time, in which the user may edit what was judged safe to replace. A directory
 * needs no guard: none is removed or replaced while it holds anything. */
static bool is_as_judged(struct tree_guard *guard, const struct entry *now, struct fault *fault)
{
    struct pull *pull = CONTAINER_OF(guard, struct pull, guard);
    const struct entry *judged = manifest_find(&pull->before, now->path);
    if (is_directory(now) ||
        (judged && entry_same_status(judged, now) && now->ctime <= judged->ctime))
        return true;
    tell_change(&pull->options, GW_CHANGE_CONFLICT, now);
    return fault_set(fault, FAULT_CONFLICT,
                     "the pull stopped partway, because %.300s was changed here meanwhile; put "
                     "your version aside and pull again",
                     now->path);
}

/* The sandbox may have changed the file since it was judged, and what counts is what came. */
static bool note_arrival(struct tree_guard *guard, const struct entry *step, int fd)
{
    struct pull *pull = CONTAINER_OF(guard, struct pull, guard);
    struct entry *theirs = manifest_find(&pull->theirs, step->path);
    uint8_t digest[SHA256_LEN];
    if (lseek(fd, 0, SEEK_SET) != 0)
        return fault_set_errno(fault_of(pull), errno, "cannot read %s", step->path);
    if (!digest_content(&pull->local.channel, fd, digest, step->path))
        return false;
    theirs->action = ACTION_MAKE;
    if (!theirs->digest || memcmp(theirs->digest, digest, sizeof digest) == 0)
        return true;
    memcpy((uint8_t *)theirs->digest, digest, sizeof digest);
    return !pull->filter || !pull->filter->has_read(step->path) ||
           fault_set(fault_of(pull), FAULT_CONFLICT, "%.300s keeps changing in the sandbox",
                     step->path);
}

static gw_code carry(struct pull *pull, const char *from, const struct manifest *steps,
                     gw_error *error)
{
    struct carrying carrying = {
        .client = pull->project->view->client,
        .from = from,
        .to = pull->to,
        .steps = steps,
        .options = &pull->options,
        .guard = &pull->guard,
    };
    return carry_down(&carrying, error);
}

/* The displaced files are made ready first, so that if git fails, nothing has been written. */
static gw_code carry_all(struct pull *pull, gw_error *error)
{
    const gw_project *project = pull->project;
    if (pull->displaced.count == 0)
        return carry(pull, gw_project_directory(project), &pull->steps, error);
    char id[17];
    struct buf kept = {0};
    gw_code code = random_hex(id, sizeof id - 1, error);
    if (code || !buf_printf(&kept, "%s/kept.%s", project->home.data, id))
        return code ? code : fail_no_memory(error);
    code = snapshot_restore(project, &pull->displaced, path_name(kept.data), error);
    if (!code && !(code = carry(pull, gw_project_directory(project), &pull->steps, error)))
        code = carry(pull, kept.data, &pull->displaced, error);

    struct buf members = {0};
    json_put_bytes_text(&members, "path", kept.data);
    json_put_bool(&members, "recursive", true);
    (void)call_start(NULL, project->view->client, "fs.remove", &members, NULL);
    buf_free(&members);
    buf_free(&kept);
    return code;
}

/* A sandbox that cannot take the note, as when its disk is full, must still give up the work. */
static gw_code note(struct pull *pull, const struct manifest *pending, gw_error *error)
{
    gw_error trouble;
    gw_code code = pulled_save(&pull->pulled, pull->project, pending, false, &trouble);
    if (code == GW_ERR_CANCELLED)
        return fail_as(error, &trouble);
    if (code && pending->count == 0)
        loop_log(project_loop(pull->project), GW_LOG_WARNING,
                 "the files were pulled, but not recorded as such: %s", trouble.message);
    return GW_OK;
}

/* What was pulled is now shared, so the next pull does not take it for an edit on the host. */
static gw_code remember(struct pull *pull, gw_error *error)
{
    if (!manifest_apply(&pull->pulled.shared, &pull->theirs, true, fault_of(pull)))
        return file_op_explain(&pull->local, error);
    return note(pull, &(struct manifest){0}, error);
}

static gw_code bring_back(struct pull *pull, gw_error *error)
{
    gw_code code = result_find(pull->project, &pull->result, error);
    if (!code && !pull->filter)
        code = find_work_outside(pull->project, &pull->result.tree, error);
    if (code || (code = judge_all(pull, error)) || (code = plan(pull, error)))
        return code;
    announce(pull);
    if ((pull->options.flags & GW_COPY_DRY_RUN) ||
        (pull->theirs.count == 0 && !pull->pulled.is_stale))
        return GW_OK;
    if (pull->after.count > 0 && !(code = note(pull, &pull->theirs, error)))
        code = carry_all(pull, error);
    return code ? code : remember(pull, error);
}

gw_code pull_through(gw_project *project, const char *to, const gw_copy_options *options,
                     struct pull_filter *filter, gw_error *error)
{
    struct pull pull = {project, to, filter, .guard = {is_as_judged, note_arrival}};
    file_op_init(&pull.local, project->view->client);
    pull.callbacks = (struct copy_callbacks){.view = project->view, .project = project};
    gw_code code = to ? copy_options_read(&pull.options, &pull.callbacks, options, error)
                      : fail(error, GW_ERR_INVALID, "there is no directory to pull into");
    if (!code && pull.options.exclude)
        code = fail(error, GW_ERR_INVALID, "a pull excludes what its push did, and takes no more");
    if (!code)
        code = bring_back(&pull, error);
    file_op_close(&pull.local);
    result_free(&pull.result);
    pulled_free(&pull.pulled);
    manifest_free(&pull.theirs);
    manifest_free(&pull.before);
    manifest_free(&pull.after);
    manifest_free(&pull.steps);
    manifest_free(&pull.displaced);
    return code;
}

gw_code gw_pull(gw_project *project, const char *to, const gw_copy_options *options,
                gw_error *error)
{
    return pull_through(project, to, options, NULL, error);
}
