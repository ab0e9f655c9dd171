#include "host/project/branch/branch.h"

#include <string.h>

#include "host/core/text.h"
#include "host/files/git/repository.h"
#include "host/project/branch/commits.h"
#include "host/project/branch/quarantine.h"

#define DEFAULT_MESSAGE "Changes that the agent left uncommitted"

/* ---- What may stand in the way ---- */

/* To a push, a folder lies in no repository if that ignores it, or is for dotfiles. */
static gw_code check_belongs(const struct target *target, const char *directory, gw_error *error)
{
    struct lineage lineage = {0};
    struct stat top, folder;
    if (!lineage_find(&lineage, directory))
        return fail_no_memory(error);
    bool belongs = lineage_is_of_part(&lineage) ||
                   (stat(target->git.directory.data, &top) == 0 && stat(directory, &folder) == 0 &&
                    top.st_dev == folder.st_dev && top.st_ino == folder.st_ino);
    lineage_free(&lineage);
    return belongs ? GW_OK
                   : fail(error, GW_ERR_INVALID,
                          "a branch needs a git repository, and %s is no part of the one in %s",
                          directory, target->git.directory.data);
}

gw_code branch_check(gw_loop *loop, const struct branch_place *place, gw_error *error)
{
    struct target target = {0};
    gw_code code = target_open(&target, loop, place->folder, place->name, error);
    if (!code && !(code = check_belongs(&target, place->folder, error)))
        code = place->clone ? clone_check_branch(place->clone, place->name, error)
                            : target_claim(&target, NULL, error);
    target_close(&target);
    return code;
}

gw_code gw_project_can_branch(const gw_project *project, gw_error *error)
{
    if (!*project->base.push_id)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s has no commit for a branch to start from, since it was pushed from no "
                    "repository, without git, or by an earlier release; take a patch or the files",
                    gw_project_directory(project));
    if (project->diff_problem.len > 0)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "a branch needs the sandbox's git, which could not record the push (%s); "
                    "install git there, use a template that has it, or pull the files instead",
                    project->diff_problem.data);
    return GW_OK;
}

static gw_code check_base(const struct target *target, const struct branch_place *place,
                          const char *commit, gw_error *error)
{
    struct local_run run = {"", "git cat-file commit \"$1\"", .arguments = {commit}};
    gw_code code = *commit ? local_git_run(&target->git, &run, error) : GW_OK;
    if (code != GW_ERR_IO)
        return code;
    if (place->clone)
        return fail(error, GW_ERR_NOT_FOUND,
                    "what was cloned of %s does not lead to the commit that was pushed; give the "
                    "URL with #%s",
                    place->clone->url.shown.data, commit);
    return fail(
        error, GW_ERR_NOT_FOUND,
        "the repository in %s lacks the commit %.12s, which was pushed; fetch that, or pull "
        "into the repository that it came from",
        target->git.directory.data, commit);
}

/* ---- Pulling ---- */

static gw_code store_here(const struct target *target, const struct commits *commits,
                          bool is_dry_run, gw_error *error)
{
    if (strcmp(commits->tip, target->tip) == 0)
        return GW_OK;
    gw_code code = target_check_unused(target, error);
    if (code || is_dry_run || (code = quarantine_release(&target->git, commits->tip, error)))
        return code;
    return target_move(target, commits->tip, text_or(commits->head, target->pulled_head), error);
}

static gw_code send_away(const struct target *target, const struct clone *clone,
                         struct commits *commits, bool is_dry_run, gw_error *error)
{
    if (is_dry_run)
        return clone_check_branch(clone, target->name, error);
    char made[OBJECT_ID_SIZE];
    memcpy(made, commits->tip, sizeof made);
    gw_code code = quarantine_release(&target->git, made, error);
    if (!code)
        code = clone_send_branch(clone, target->name, commits->tip, error);
    if (strcmp(made, commits->tip) != 0)
        buf_clear(&commits->added);
    return code;
}

static void tell(const gw_project *project, const gw_branch_options *options,
                 const struct buf *added)
{
    struct callback callback = {.client = project->view->client, .handle = project};
    callback_begin(project_loop(project), &callback);
    for (const char *at = buf_text(added), *end = at + added->len; at < end;) {
        gw_commit commit = {.id = at, .subject = at + strlen(at) + 1};
        options->on_commit(options->user, &commit);
        at = commit.subject + strlen(commit.subject) + 1;
    }
    callback_end(project_loop(project));
}

static gw_code publish(gw_project *project, const struct clone *clone, struct commits *commits,
                       const gw_branch_options *options, gw_error *error)
{
    const struct target *target = commits->trees->target;
    bool is_dry_run = options->flags & GW_BRANCH_DRY_RUN;
    if (options->flags & GW_BRANCH_ONLY_WITH_WORK && !commits->has_work && !*target->tip)
        return GW_OK;
    gw_code code = clone ? send_away(target, clone, commits, is_dry_run, error)
                         : store_here(target, commits, is_dry_run, error);
    if (!code && !is_dry_run)
        memcpy(project->branch_commit, commits->tip, OBJECT_ID_SIZE);
    if (!code && options->on_commit)
        tell(project, options, &commits->added);
    return code;
}

static gw_code pull(gw_project *project, const struct target *target, const struct clone *clone,
                    const gw_branch_options *options, gw_error *error)
{
    struct trees trees = {.project = project, .target = target};
    struct commits commits = {.trees = &trees};
    gw_code code = quarantine_begin(&target->git, error);
    if (!code && !(code = trees_begin(&trees, error)) &&
        !(code = commits_make(&commits, text_or(options->message, DEFAULT_MESSAGE), error)))
        code = publish(project, clone, &commits, options, error);
    project->branch_has_gaps = code || trees.left_out > 0 || project->has_work_outside;
    commits_free(&commits);
    trees_free(&trees);
    return code;
}

static void forget_last(gw_project *project)
{
    project->branch_has_gaps = true;
    *project->branch_commit = '\0';
}

gw_code branch_pull(gw_project *project, const struct branch_place *place,
                    const gw_branch_options *options, gw_error *error)
{
    struct target target = {0};
    forget_last(project);
    gw_code code = target_open(&target, project_loop(project), place->folder, place->name, error);
    if (!code && !(code = gw_project_can_branch(project, error)) &&
        !(code = check_base(&target, place, project->base.commit, error)) &&
        (place->clone || !(code = target_claim(&target, project, error))))
        code = pull(project, &target, place->clone, options, error);
    target_close(&target);
    return code;
}

/* ---- The library's calls ---- */

/* Clones `source` if it is a URL. */
static gw_code find_place(struct branch_place *place, struct clone *clone, gw_loop *loop,
                          const char *source, gw_error *error)
{
    place->folder = source;
    if (!gw_is_git_url(source))
        return source ? GW_OK : fail(error, GW_ERR_INVALID, "a branch needs a folder or a git URL");
    gw_code code = clone_open(clone, loop, source, error);
    place->folder = clone_folder(clone);
    place->clone = clone;
    return code;
}

gw_code gw_branch_check(gw_loop *loop, const char *source, const char *name, gw_error *error)
{
    struct branch_place place = {.name = name};
    struct clone clone = {0};
    gw_code code = find_place(&place, &clone, loop, source, error);
    if (!code)
        code = branch_check(loop, &place, error);
    clone_close(&clone);
    return code;
}

gw_code gw_pull_branch(gw_project *project, const char *to, const char *name,
                       const gw_branch_options *options, gw_error *error)
{
    gw_branch_options wanted;
    struct branch_place place = {.name = name};
    struct clone clone = {0};
    forget_last(project);
    gw_code code = options_read(&wanted, sizeof wanted, options, error);
    if (!code && !(code = find_place(&place, &clone, project_loop(project), to, error)))
        code = branch_pull(project, &place, &wanted, error);
    clone_close(&clone);
    return code;
}

const char *gw_project_branch_commit(const gw_project *project)
{
    return text_or(project->branch_commit, NULL);
}

bool gw_project_branch_is_whole(const gw_project *project)
{
    return !project->branch_has_gaps;
}
