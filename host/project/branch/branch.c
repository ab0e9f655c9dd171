/* gw_pull_branch(): the result of a project, as commits on a branch of the user's repository. */
#include <string.h>

#include "host/core/text.h"
#include "host/project/branch/commits.h"
#include "host/project/branch/quarantine.h"

#define DEFAULT_MESSAGE "Changes that the agent left uncommitted"

/* To a push, a folder that its repository ignores lies in none. */
static gw_code check_belongs(const struct target *target, const char *directory, gw_error *error)
{
    struct lineage lineage = {0};
    struct stat top, folder;
    if (!lineage_find(&lineage, directory))
        return fail_no_memory(error);
    bool belongs = lineage.prefix.len > 0 ||
                   (stat(target->git.directory.data, &top) == 0 && stat(directory, &folder) == 0 &&
                    top.st_dev == folder.st_dev && top.st_ino == folder.st_ino);
    lineage_free(&lineage);
    return belongs ? GW_OK
                   : fail(error, GW_ERR_INVALID,
                          "a branch needs a git repository, and the one in %s ignores %s",
                          target->git.directory.data, directory);
}

gw_code gw_branch_check(gw_loop *loop, const char *directory, const char *name, gw_error *error)
{
    struct target target = {0};
    gw_code code = target_open(&target, loop, directory, name, error);
    if (!code && !(code = check_belongs(&target, directory, error)))
        code = target_claim(&target, NULL, error);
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
                    "a branch needs the sandbox's git, which could not record the push (%s); use a "
                    "template with git, or pull the files instead",
                    project->diff_problem.data);
    return GW_OK;
}

static gw_code check_base(const struct target *target, const char *commit, gw_error *error)
{
    struct local_run run = {"", "git cat-file commit \"$1\"", .arguments = {commit}};
    gw_code code = *commit ? local_git_run(&target->git, &run, error) : GW_OK;
    if (code != GW_ERR_IO)
        return code;
    return fail(
        error, GW_ERR_NOT_FOUND,
        "the repository in %s lacks the commit %.12s, which was pushed; fetch that, or pull "
        "into the repository that it came from",
        target->git.directory.data, commit);
}

static gw_code publish(const struct target *target, const struct commits *commits, bool is_dry_run,
                       gw_error *error)
{
    if (strcmp(commits->tip, target->tip) == 0)
        return GW_OK;
    gw_code code = target_check_unused(target, error);
    if (code || is_dry_run || (code = quarantine_release(&target->git, commits->tip, error)))
        return code;
    return target_move(target, commits->tip, text_or(commits->head, target->pulled_head), error);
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

static gw_code pull(gw_project *project, const struct target *target,
                    const gw_branch_options *options, gw_error *error)
{
    struct trees trees = {.project = project, .target = target};
    struct commits commits = {.trees = &trees};
    gw_code code = quarantine_begin(&target->git, error);
    if (!code && !(code = trees_begin(&trees, error)) &&
        !(code = commits_make(&commits, text_or(options->message, DEFAULT_MESSAGE), error)))
        code = publish(target, &commits, options->flags & GW_BRANCH_DRY_RUN, error);
    project->branch_has_gaps = code || trees.left_out > 0 || project->has_work_outside;
    if (!code && options->on_commit)
        tell(project, options, &commits.added);
    commits_free(&commits);
    trees_free(&trees);
    return code;
}

gw_code gw_pull_branch(gw_project *project, const char *to, const char *name,
                       const gw_branch_options *options, gw_error *error)
{
    gw_branch_options wanted;
    struct target target = {0};
    project->branch_has_gaps = true;
    gw_code code = options_read(&wanted, sizeof wanted, options, error);
    if (!code && !(code = target_open(&target, project_loop(project), to, name, error)) &&
        !(code = gw_project_can_branch(project, error)) &&
        !(code = check_base(&target, project->base.commit, error)) &&
        !(code = target_claim(&target, project, error)))
        code = pull(project, &target, &wanted, error);
    target_close(&target);
    return code;
}

bool gw_project_branch_is_whole(const gw_project *project)
{
    return !project->branch_has_gaps;
}
