/* gw_pull(): a merge of whole files. Each path has a state that both sides once shared, theirs in
 * the sandbox, and ours on the host. Times only say where to look; content decides. */
#include <string.h>

#include "host/files/carry.h"
#include "host/files/plan.h"
#include "host/files/project.h"
#include "protocol/files/tree.h"

struct pull {
    gw_project *project;
    const char *to;
    gw_copy_options options;
    struct conduit local; /* takes the faults of the work on the host */
    struct manifest suspects, theirs;
    /* For each path that is to change, side by side: what the host has, and what it gets. */
    struct manifest before, after;
    struct manifest steps;
    struct tree_guard guard;
    size_t conflicts;
    const char *first_conflict;
};

static const struct entry missing = {.path = "", .target = ""};

/* Like git, this heeds no bit of the mode but whether a file can be run. */
static bool same(const struct entry *a, const struct entry *b)
{
    if (a->type != b->type)
        return false;
    if (a->type != ENTRY_FILE)
        return strcmp(a->target, b->target) == 0;
    return a->digest && b->digest && memcmp(a->digest, b->digest, SHA256_LEN) == 0 &&
           !((a->mode ^ b->mode) & S_IXUSR);
}

/* Takes the next path from two lists in the order of a walk; NULL stands where one lacks it. */
struct pairing {
    const struct manifest *left, *right;
    size_t left_at, right_at;
};

static bool next_pair(struct pairing *pairing, const struct entry **left,
                      const struct entry **right)
{
    bool has_left = pairing->left_at < pairing->left->count;
    bool has_right = pairing->right_at < pairing->right->count;
    if (has_left && has_right) {
        int order = path_compare(manifest_at(pairing->left, pairing->left_at)->path,
                                 manifest_at(pairing->right, pairing->right_at)->path);
        has_left = order <= 0;
        has_right = order >= 0;
    }
    *left = has_left ? manifest_at(pairing->left, pairing->left_at++) : NULL;
    *right = has_right ? manifest_at(pairing->right, pairing->right_at++) : NULL;
    return *left || *right;
}

static bool looks_untouched(const struct entry *shared, const struct entry *now, uint64_t since)
{
    if (!shared || !now || shared->type != now->type)
        return false;
    return now->type == ENTRY_DIRECTORY ||
           (now->ctime < since && now->size == shared->size && now->mode == shared->mode &&
            now->mtime == shared->mtime && now->mtime_ns == shared->mtime_ns);
}

/* A file that the scan lacks is a suspect and no more: it may only have become ignored. */
static gw_code find_suspects(struct pull *pull, gw_error *error)
{
    uint64_t since;
    struct manifest listed = {0};
    gw_code code = project_saved_at(pull->project, &since, error);
    if (code == GW_OK)
        code = project_scan(pull->project, &listed, error);
    struct pairing pairing = {.left = &pull->project->shared, .right = &listed};
    for (const struct entry *shared, *now; code == GW_OK && next_pair(&pairing, &shared, &now);) {
        const struct entry *either = now ? now : shared;
        if (*either->path && !is_in_git(either->path) && !looks_untouched(shared, now, since) &&
            !manifest_add(&pull->suspects, either, &pull->local.channel.fault))
            code = conduit_explain(&pull->local, error);
    }
    manifest_free(&listed);
    return code;
}

static bool judge(struct pull *pull, struct tree *tree, const struct entry *theirs)
{
    const struct entry *shared = manifest_find(&pull->project->shared, theirs->path);
    if (theirs->type == ENTRY_OTHER) {
        tell_change(&pull->options, GW_CHANGE_SKIPPED, theirs);
        return true;
    }
    if (same(shared ? shared : &missing, theirs))
        return true;
    struct entry ours;
    if (!tree_describe(tree, theirs->path, &ours))
        return false;
    if (same(&ours, theirs))
        return true;
    if (same(&ours, shared ? shared : &missing))
        return manifest_add(&pull->before, &ours, &tree->channel->fault) &&
               manifest_add(&pull->after, theirs, &tree->channel->fault);
    if (pull->conflicts++ == 0)
        pull->first_conflict = theirs->path;
    tell_change(&pull->options, GW_CHANGE_CONFLICT, theirs);
    return true;
}

static gw_code judge_all(struct pull *pull, gw_error *error)
{
    struct tree tree;
    struct channel *channel = &pull->local.channel;
    bool ok = tree_open(&tree, pull->to, 0, channel, NULL);
    for (size_t i = 0; ok && i < pull->theirs.count; i++)
        ok = channel->ops->pulse(channel) && judge(pull, &tree, manifest_at(&pull->theirs, i));
    tree_close(&tree);
    if (!ok)
        return conduit_explain(&pull->local, error);
    if (pull->conflicts == 0)
        return GW_OK;
    return fail(error, GW_ERR_CONFLICT,
                "nothing was pulled, because %s%s changed both here and in the sandbox; put your "
                "version aside and pull again, or merge a patch from `gangway diff`",
                pull->first_conflict, pull->conflicts > 1 ? " and others were" : " was");
}

static bool add_removal(struct pull *pull, const struct entry *before, const struct entry *after)
{
    bool was_directory = before->type == ENTRY_DIRECTORY;
    if (before->type == ENTRY_MISSING ||
        (after->type != ENTRY_MISSING && after->type != ENTRY_DIRECTORY && !was_directory))
        return true;
    enum entry_action action =
        was_directory && after->type == ENTRY_MISSING ? ACTION_PRUNE : ACTION_REMOVE;
    return manifest_add_step(&pull->steps, before, action, &pull->local.channel.fault);
}

/* It is dated now, as an edit is, so that build tools see it whatever the sandbox's clock says. */
static bool add_making(struct pull *pull, const struct entry *before, const struct entry *after)
{
    if (after->type == ENTRY_MISSING) {
        tell_change(&pull->options, GW_CHANGE_REMOVED, before);
        return true;
    }
    bool is_new = before->type == ENTRY_MISSING;
    tell_change(&pull->options, is_new ? GW_CHANGE_ADDED : GW_CHANGE_CHANGED, after);
    struct entry step = *after;
    step.mtime_ns = UTIME_NOW;
    if (before->type == ENTRY_FILE && !((before->mode ^ after->mode) & S_IXUSR))
        step.mode = before->mode;
    return manifest_add_step(&pull->steps, &step, ACTION_MAKE, &pull->local.channel.fault);
}

static bool plan(struct pull *pull)
{
    bool ok = true;
    for (size_t i = pull->before.count; ok && i-- > 0;)
        ok = add_removal(pull, manifest_at(&pull->before, i), manifest_at(&pull->after, i));
    for (size_t i = 0; ok && i < pull->before.count; i++)
        ok = add_making(pull, manifest_at(&pull->before, i), manifest_at(&pull->after, i));
    return ok;
}

/* A download takes time, in which the user may edit what was judged safe to replace. A directory
 * needs no guard: none is removed or replaced while it holds anything. */
static bool is_as_judged(struct tree_guard *guard, const struct entry *now, struct fault *fault)
{
    struct pull *pull = CONTAINER_OF(guard, struct pull, guard);
    const struct entry *judged = manifest_find(&pull->before, now->path);
    if (now->type == ENTRY_DIRECTORY || (judged && looks_untouched(judged, now, judged->ctime + 1)))
        return true;
    tell_change(&pull->options, GW_CHANGE_CONFLICT, now);
    return fault_set(fault, FAULT_CONFLICT,
                     "the pull stopped partway, because %.300s was changed here meanwhile; put "
                     "your version aside and pull again",
                     now->path);
}

/* What was pulled is now shared, so the next pull does not take it for an edit on the host. */
static gw_code remember(struct pull *pull, gw_error *error)
{
    struct manifest *shared = &pull->project->shared, merged = {0};
    struct pairing pairing = {.left = shared, .right = &pull->theirs};
    for (const struct entry *old, *theirs; next_pair(&pairing, &old, &theirs);) {
        const struct entry *kept = theirs && theirs->type != ENTRY_OTHER ? theirs : old;
        if (kept && kept->type != ENTRY_MISSING &&
            !manifest_add(&merged, kept, &pull->local.channel.fault)) {
            manifest_free(&merged);
            return conduit_explain(&pull->local, error);
        }
    }
    manifest_free(shared);
    *shared = merged;
    return project_save(pull->project, false, error);
}

static gw_code bring_back(struct pull *pull, gw_error *error)
{
    gw_client *client = pull->project->view->client;
    const char *from = gw_project_directory(pull->project);
    gw_code code = find_suspects(pull, error);
    if (code != GW_OK ||
        (code = fetch_digests(client, from, &pull->suspects, &pull->theirs, error)) != GW_OK ||
        (code = judge_all(pull, error)) != GW_OK)
        return code;
    if (!plan(pull))
        return conduit_explain(&pull->local, error);
    if (pull->theirs.count == 0 || (pull->options.flags & GW_COPY_DRY_RUN))
        return GW_OK;

    struct carrying carrying = {client,       from,           pull->to,    NULL,
                                &pull->steps, &pull->options, &pull->guard};
    if ((code = carry_down(&carrying, error)) != GW_OK)
        return code;
    gw_error trouble;
    code = remember(pull, &trouble);
    if (code != GW_OK && code != GW_ERR_CANCELLED)
        loop_log(client->loop, GW_LOG_WARNING,
                 "the files were pulled, but not recorded as such: %s", trouble.message);
    return code == GW_ERR_CANCELLED ? fail_as(error, &trouble) : GW_OK;
}

gw_code gw_pull(gw_project *project, const char *to, const gw_copy_options *options,
                gw_error *error)
{
    struct pull pull = {.project = project, .to = to, .guard.consents = is_as_judged};
    conduit_init(&pull.local, project->view->client);
    gw_code code = to ? options_read(&pull.options, sizeof pull.options, options, error)
                      : fail(error, GW_ERR_INVALID, "there is no directory to pull into");
    if (code == GW_OK && pull.options.exclude)
        code = fail(error, GW_ERR_INVALID, "a pull excludes what its push did, and takes no more");
    if (code == GW_OK)
        code = bring_back(&pull, error);
    conduit_close(&pull.local);
    manifest_free(&pull.suspects);
    manifest_free(&pull.theirs);
    manifest_free(&pull.before);
    manifest_free(&pull.after);
    manifest_free(&pull.steps);
    return code;
}
