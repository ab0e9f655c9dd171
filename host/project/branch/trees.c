#include "host/project/branch/trees.h"

#include <string.h>

#include "host/core/text.h"
#include "host/project/aside.h"
#include "host/project/branch/fetch.h"
#include "host/project/branch/quarantine.h"
#include "host/project/outside.h"
#include "host/project/patch_contents.h"
#include "host/project/snapshot.h"
#include "host/project/survey.h"

#define NAMED_MAX 20

static const char *prefix_of(const struct trees *trees)
{
    return buf_text(&trees->project->lineage.prefix);
}

/* ---- What becomes of a path ---- */

/* The path from the pushed folder; NULL if it lies outside. */
static const char *in_folder(const struct trees *trees, const char *path)
{
    return text_starts(path, prefix_of(trees)) ? path + strlen(prefix_of(trees)) : NULL;
}

static bool matches_with_parents(const struct ignore *rules, const char *path)
{
    char parent[ENTRY_PATH_MAX + 1];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        if (ignore_matches(rules, 0, parent, true))
            return true;
    }
    return ignore_matches(rules, 0, path, false);
}

/* To lack such a file says nothing: the push did not bring it, and the result cannot hold it. */
static bool is_unseen(const struct trees *trees, const char *path)
{
    const char *inner = in_folder(trees, path);
    return !inner || changes_find_above(&trees->sparse, path) ||
           matches_with_parents(&trees->exclude, inner);
}

/* `git add -A` also takes what set-up has changed, and the CLI's own files. */
static bool is_foreign(const struct trees *trees, const char *path)
{
    const char *inner = in_folder(trees, path);
    if (!inner || changes_find(&trees->work, path))
        return false;
    const struct entry *entry = manifest_find(&trees->result.tree, inner);
    struct entry missing = entry_missing(inner);
    return matches_with_parents(&trees->never_work, inner) ||
           !result_is_in_place(trees->project, &trees->result, entry ? entry : &missing);
}

/* `listing` is that of a tree. */
static bool is_in_submodule(const struct changes *listing, const char *path)
{
    const struct change *above = changes_find_above(listing, path);
    return above && above->fresh.mode == GIT_SUBMODULE;
}

static gw_code list_tree(const struct trees *trees, const char *tree, struct changes *listing,
                         gw_error *error)
{
    const struct target *target = trees->target;
    return quarantine_diff(&target->git, target->empty_tree, tree, prefix_of(trees), listing,
                           error);
}

/* ---- Storing files ---- */

/* Each version passes once, however many commits hold it. */
static gw_code filter(struct trees *trees, struct change *file, gw_error *error)
{
    for (size_t i = changes_count(&trees->filtered); i-- > 0;) {
        const struct change *done = changes_at(&trees->filtered, i);
        if (strcmp(done->old.id, file->fresh.id) == 0 && strcmp(done->path, file->path) == 0) {
            memcpy(file->fresh.id, done->fresh.id, OBJECT_ID_SIZE);
            return GW_OK;
        }
    }
    file->old = file->fresh;
    gw_code code = quarantine_filter(&trees->target->git, file, error);
    changes_add(&trees->filtered, file);
    return code;
}

/* The sandbox's git has no filters. `filtered` gets the paths of those that have now passed one. */
static gw_code filter_all(struct trees *trees, struct changes *files, struct changes *filtered,
                          gw_error *error)
{
    gw_code code = files->items.failed
                       ? fail_no_memory(error)
                       : quarantine_find_filtered(&trees->target->git, files, filtered, error);
    for (size_t i = 0; !code && i < changes_count(files); i++)
        if (changes_find(filtered, changes_at(files, i)->path))
            code = filter(trees, changes_at(files, i), error);
    return code;
}

/* Makes a tree of `base`, `stored`, and `files` as they lie on the sandbox's disk. */
static gw_code store(struct trees *trees, const char *base, struct changes *stored,
                     struct changes *files, char tree[OBJECT_ID_SIZE], gw_error *error)
{
    struct changes filtered = {0}, on_disk = {0};
    gw_code code = filter_all(trees, files, &filtered, error);
    for (size_t i = 0; i < changes_count(files); i++) {
        const struct change *file = changes_at(files, i);
        bool is_stored = changes_find(&filtered, file->path) || !version_is_file(&file->fresh);
        changes_add(is_stored ? stored : &on_disk, file);
    }
    if (!code)
        code = quarantine_make_tree(&trees->target->git, base, stored, &on_disk, tree, error);
    changes_free(&filtered);
    changes_free(&on_disk);
    return code;
}

/* ---- The push ---- */

static const char modified_script[] = "git diff-index --name-only --ignore-submodules -z \"$1\" --";

/* Takes the lines of an index. */
static const char ignored_script[] = IN_QUARANTINE "rm -f \"$GIT_INDEX_FILE\"\n"
                                                   "git update-index -z --index-info\n"
                                                   "git ls-files -z -c -i --exclude-standard\n";

static gw_code list_paths(const struct trees *trees, struct local_run run, struct changes *list,
                          gw_error *error)
{
    struct buf paths = {0};
    run.failure = "git cannot read the working tree";
    run.output = &paths;
    gw_code code = local_git_run(&trees->target->git, &run, error);
    if (!code)
        code = changes_read_paths(list, &paths, "", error);
    buf_free(&paths);
    return code;
}

/* Those that were pushed only because they were asked for by name, such as a .env. */
static gw_code find_ignored(struct trees *trees, const struct changes *committed,
                            const struct changes *pushed, gw_error *error)
{
    struct changes untracked = {0};
    struct buf lines = {0};
    for (size_t i = 0; i < changes_count(pushed); i++)
        if (!changes_find(committed, changes_at(pushed, i)->path))
            changes_add(&untracked, changes_at(pushed, i));
    changes_write(&untracked, &lines);
    struct local_run run = {.script = ignored_script, .input = &lines};
    gw_code code = list_paths(trees, run, &trees->ignored, error);
    changes_free(&untracked);
    buf_free(&lines);
    return code;
}

static bool is_still_as_pushed(const struct trees *trees, const char *path)
{
    const struct entry *pushed = manifest_find(&trees->project->shared, in_folder(trees, path));
    struct buf full = {0};
    struct stat status;
    bool exists = pushed && buf_printf(&full, "%s/%s", trees->target->git.directory.data, path) &&
                  lstat(full.data, &status) == 0;
    buf_free(&full);
    if (!exists)
        return false;
    struct entry now = entry_of("", &status);
    return entry_same_status(pushed, &now);
}

/* A file that git converts differs from its blob without having been changed. If it is still here
 * as it was, git can say so, and it need not come back. */
static bool may_be_uncommitted(const struct trees *trees, const struct change *file,
                               const struct changes *committed, const struct changes *modified)
{
    const struct change *was = changes_find(committed, file->path);
    if (is_in_submodule(committed, file->path) || changes_find(&trees->ignored, file->path))
        return false;
    if (!was)
        return !git_refuses_name(file->path, file->fresh.mode == GIT_SYMLINK);
    if (was->fresh.mode == file->fresh.mode && strcmp(was->fresh.id, file->fresh.id) == 0)
        return false;
    return changes_find(modified, file->path) || !is_still_as_pushed(trees, file->path);
}

static gw_code find_uncommitted(struct trees *trees, const struct changes *pushed,
                                struct changes *files, gw_error *error)
{
    struct changes committed = {0}, modified = {0};
    struct local_run run = {.script = modified_script, .arguments = {trees->base}};
    gw_code code = list_tree(trees, trees->base, &committed, error);
    if (!code && !(code = find_ignored(trees, &committed, pushed, error)))
        code = list_paths(trees, run, &modified, error);
    for (size_t i = 0; !code && i < changes_count(&committed); i++) {
        const struct change *was = changes_at(&committed, i);
        if (was->fresh.mode != GIT_SUBMODULE && !changes_find(pushed, was->path) &&
            !is_unseen(trees, was->path))
            changes_add(files, &(struct change){was->path, .old = was->fresh});
    }
    for (size_t i = 0; !code && i < changes_count(pushed); i++)
        if (may_be_uncommitted(trees, changes_at(pushed, i), &committed, &modified))
            changes_add(files, changes_at(pushed, i));
    changes_free(&committed);
    changes_free(&modified);
    return code;
}

static gw_code make_pushed(struct trees *trees, const struct changes *pushed, gw_error *error)
{
    struct changes stored = {0}, files = {0};
    gw_code code = find_uncommitted(trees, pushed, &files, error);
    if (!code && !(code = fetch_files(trees->project, &trees->target->git, &files, error)))
        code = store(trees, trees->base, &stored, &files, trees->pushed, error);
    changes_free(&stored);
    changes_free(&files);
    return code;
}

static gw_code read_rules(struct trees *trees, gw_error *error)
{
    const gw_project *project = trees->project;
    if (!ignore_add(&trees->exclude, buf_text(&project->exclude), 0) ||
        !ignore_add(&trees->never_work, NEVER_WORK "/" CLI_WORKTREES, 0))
        return fail_no_memory(error);
    return changes_read_paths(&trees->sparse, &project->base.sparse, prefix_of(trees), error);
}

gw_code trees_begin(struct trees *trees, gw_error *error)
{
    gw_project *project = trees->project;
    const struct manifest *result = &trees->result.tree;
    char snapshot[OBJECT_ID_SIZE];
    struct changes pushed = {0};
    trees->base = *project->base.commit ? project->base.commit : trees->target->empty_tree;
    gw_code code = read_rules(trees, error);
    if (code || (code = result_find(project, &trees->result, error)) ||
        (code = snapshot_take(project, result, snapshot, error)) ||
        (code = find_work_outside(project, result, error)))
        return code;
    if (!(code = fetch_lists(project, snapshot, &pushed, &trees->work, error)) &&
        !(code = fetch_untracked(project, trees->base, &trees->untracked, error)) &&
        !(code = fetch_files(project, &trees->target->git, &trees->work, error)))
        code = make_pushed(trees, &pushed, error);
    changes_free(&pushed);
    return code;
}

void trees_free(struct trees *trees)
{
    result_free(&trees->result);
    changes_free(&trees->work);
    changes_free(&trees->sparse);
    changes_free(&trees->ignored);
    changes_free(&trees->untracked);
    changes_free(&trees->filtered);
    ignore_free(&trees->exclude);
    ignore_free(&trees->never_work);
}

/* ---- The agent's commits ---- */

gw_code trees_move(struct trees *trees, struct moved_tree *moved, gw_error *error)
{
    const struct local_git *git = &trees->target->git;
    struct changes all = {0}, kept = {0}, filtered = {0}, none = {0};
    gw_code code = quarantine_diff(git, moved->from, moved->commit, "", &all, error);
    for (size_t i = 0; i < changes_count(&all); i++) {
        const struct change *change = changes_at(&all, i);
        if (is_foreign(trees, change->path))
            moved->dropped++;
        else if (!moved->is_rootless || change->fresh.mode != GIT_ABSENT ||
                 !is_unseen(trees, change->path))
            changes_add(&kept, change);
    }
    if (!code && !(code = filter_all(trees, &kept, &filtered, error))) {
        bool stays = strcmp(moved->from, moved->onto) == 0 && changes_count(&filtered) == 0 &&
                     changes_count(&kept) == changes_count(&all);
        code = stays ? quarantine_make_tree(git, moved->commit, &none, NULL, moved->id, error)
                     : quarantine_make_tree(git, moved->onto, &kept, NULL, moved->id, error);
    }
    changes_free(&all);
    changes_free(&kept);
    changes_free(&filtered);
    return code;
}

gw_code trees_find_foreign(const struct trees *trees, const char *commit, bool *has_any,
                           gw_error *error)
{
    struct changes all = {0};
    gw_code code = quarantine_diff(&trees->target->git, trees->base, commit, "", &all, error);
    *has_any = false;
    for (size_t i = 0; !*has_any && i < changes_count(&all); i++)
        *has_any = is_foreign(trees, changes_at(&all, i)->path);
    changes_free(&all);
    return code;
}

gw_code trees_move_pushed(const struct trees *trees, const char *onto, char tree[OBJECT_ID_SIZE],
                          gw_error *error)
{
    const struct local_git *git = &trees->target->git;
    struct changes ours = {0}, theirs = {0};
    gw_code code = quarantine_diff(git, trees->base, trees->pushed, "", &ours, error);
    if (!code && changes_count(&ours) > 0)
        code = quarantine_diff(git, trees->base, onto, "", &theirs, error);
    bool fits = true;
    for (size_t i = 0; i < changes_count(&ours); i++)
        fits &= !changes_find(&theirs, changes_at(&ours, i)->path);
    *tree = '\0';
    if (!code && fits)
        code = quarantine_make_tree(git, onto, &ours, NULL, tree, error);
    changes_free(&ours);
    changes_free(&theirs);
    return code;
}

/* ---- The result ---- */

static void leave_out(struct trees *trees, const char *path, const char *why)
{
    if (trees->left_out++ < NAMED_MAX)
        loop_log(project_loop(trees->project), GW_LOG_WARNING,
                 "the branch leaves out %.300s, %s; `gangway pull` brings it", path, why);
}

/* The sandbox's git may not even have listed these. */
static void name_refused(struct trees *trees)
{
    struct pairing pairing = {.left = &trees->project->shared, .right = &trees->result.tree};
    for (const struct entry *was, *now; next_pair(&pairing, &was, &now);)
        if (entry_is_leaf(now) && !entry_same(was, now) &&
            git_refuses_name(now->path, now->type == ENTRY_SYMLINK))
            leave_out(trees, now->path, "whose name git refuses");
}

/* `listing` is that of the tree that they are to go into. */
static void choose_work(struct trees *trees, const struct changes *listing, struct changes *files)
{
    for (size_t i = 0; i < changes_count(&trees->work); i++) {
        const struct change *file = changes_at(&trees->work, i);
        const char *inner = in_folder(trees, file->path);
        if (is_in_submodule(listing, file->path))
            leave_out(trees, inner, "which lies in a submodule");
        else if (changes_find(&trees->ignored, file->path) && !changes_find(listing, file->path))
            leave_out(trees, inner, "which git ignores");
        else if (!git_refuses_name(inner, file->fresh.mode == GIT_SYMLINK) &&
                 !changes_find(&trees->untracked, file->path))
            changes_add(files, file);
    }
    name_refused(trees);
    if (trees->left_out > NAMED_MAX)
        loop_log(project_loop(trees->project), GW_LOG_WARNING,
                 "the branch leaves out %zu more files", trees->left_out - NAMED_MAX);
}

/* What the agent committed and then took back is no part of the result. */
static gw_code choose_reverts(const struct trees *trees, const char *tree,
                              const struct changes *listing, struct changes *reverts,
                              gw_error *error)
{
    struct changes all = {0};
    gw_code code =
        quarantine_diff(&trees->target->git, tree, trees->pushed, prefix_of(trees), &all, error);
    for (size_t i = 0; i < changes_count(&all); i++) {
        const struct change *change = changes_at(&all, i);
        if (!changes_find(&trees->work, change->path) && !is_unseen(trees, change->path) &&
            !changes_find(&trees->ignored, change->path) && change->fresh.mode != GIT_SUBMODULE &&
            !is_in_submodule(listing, change->path) &&
            !changes_find(&trees->untracked, change->path))
            changes_add(reverts, change);
    }
    changes_free(&all);
    return code;
}

/* These may still lie on the disk, and so in the result, but the agent took them out of git. */
static void choose_untracked(const struct trees *trees, const struct changes *listing,
                             struct changes *removals)
{
    for (size_t i = 0; i < changes_count(&trees->untracked); i++) {
        const struct change *was = changes_find(listing, changes_at(&trees->untracked, i)->path);
        if (was && !is_unseen(trees, was->path))
            changes_add(removals, &(struct change){was->path, .old = was->fresh});
    }
}

gw_code trees_finish(struct trees *trees, char tree[OBJECT_ID_SIZE], gw_error *error)
{
    struct changes listing = {0}, stored = {0}, files = {0};
    gw_code code = list_tree(trees, tree, &listing, error);
    if (!code && !(code = choose_reverts(trees, tree, &listing, &stored, error))) {
        choose_untracked(trees, &listing, &stored);
        choose_work(trees, &listing, &files);
        code = store(trees, tree, &stored, &files, tree, error);
    }
    changes_free(&listing);
    changes_free(&stored);
    changes_free(&files);
    return code;
}
