/* Patches: the difference between the push and a snapshot of the result, for `git apply`. */
#include <errno.h>

#include "host/project/history.h"
#include "host/project/outside.h"
#include "host/project/patch_contents.h"
#include "host/project/snapshot.h"
#include "host/project/states.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define APPLY_SIZE_MAX (1023 * MIB) /* git's own limit */

/* Takes the lines of an index that has the old files under a/, and the new under b/. */
static const char patch_script[] =
    GIT_PREAMBLE "git update-index -z --index-info\n"
                 "both=$(git write-tree)\n"
                 "side() { git rev-parse -q --verify \"$both:$1\" || git mktree </dev/null; }\n"
                 "git diff-tree -p --binary --src-prefix=\"a/$prefix\" --dst-prefix=\"b/$prefix\" "
                 "\"$(side a)\" \"$(side b)\" --\n";

struct patch {
    struct patch_contents contents;
    uint64_t size;
    const gw_project *project;
    gw_sink_fn *sink;
    void *user;
};

static bool pass_on(void *user, const void *data, size_t len)
{
    struct patch *patch = user;
    patch->size += len;
    gw_client *client = patch->project->view->client;
    struct callback callback = {.client = client, .handle = patch->project};
    callback_begin(client->loop, &callback);
    bool taken = !patch->sink || patch->sink(patch->user, data, len);
    callback_end(client->loop);
    return taken;
}

static gw_code make_patch(gw_project *project, const struct manifest *tree, struct patch *patch,
                          gw_error *error)
{
    char snapshot[OBJECT_ID_SIZE];
    gw_code code = snapshot_take(project, tree, snapshot, error);
    if (code || (code = patch_choose(project, "", tree, snapshot, &patch->contents, error)) ||
        (code = find_work_outside(project, tree, error)))
        return code;
    struct git_run run = {patch_script, .input = &patch->contents.index, .sink = pass_on,
                          .user = patch};
    code = git_run(project, &run, error);
    if (patch->size >= APPLY_SIZE_MAX)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "`git apply` refuses a patch of 1 GiB; `gangway pull` brings the files");
    return code;
}

gw_code gw_project_can_diff(const gw_project *project, gw_error *error)
{
    if (project->diff_problem.len == 0)
        return GW_OK;
    return fail(error, GW_ERR_UNSUPPORTED,
                "a patch needs the sandbox's git, which could not record the push (%s); "
                "install git there, use a template that has it, or pull the files instead",
                project->diff_problem.data);
}

gw_code gw_diff(gw_project *project, gw_sink_fn *sink, void *user, gw_error *error)
{
    struct patch patch = {.project = project, .sink = sink, .user = user};
    struct result result = {0};
    gw_code code = gw_project_can_diff(project, error);
    if (!code && !(code = result_find(project, &result, error)))
        code = make_patch(project, &result.tree, &patch, error);
    project->patch_has_gaps = code || patch.contents.left_out > 0 || project->has_work_outside ||
                              patch.size >= APPLY_SIZE_MAX;
    result_free(&result);
    buf_free(&patch.contents.index);
    return code;
}

gw_code states_diff(gw_project *project, const char *from, const char *to, gw_sink_fn *sink,
                    void *user, gw_error *error)
{
    char old[OBJECT_ID_SIZE], fresh[OBJECT_ID_SIZE];
    struct patch patch = {.project = project, .sink = sink, .user = user};
    struct git_run run = {patch_script, .input = &patch.contents.index, .sink = pass_on,
                          .user = &patch};
    state_tree(from, old);
    state_tree(to, fresh);
    gw_code code = patch_choose(project, old, NULL, fresh, &patch.contents, error);
    if (!code)
        code = git_run(project, &run, error);
    buf_free(&patch.contents.index);
    return code;
}

bool gw_project_patch_is_whole(const gw_project *project)
{
    return !project->patch_has_gaps;
}

struct patch_file {
    struct draft draft;
    const char *path;
    uint64_t size;
    struct fault fault;
};

static bool write_patch(void *user, const void *data, size_t len)
{
    struct patch_file *file = user;
    file->size += len;
    return write_all(file->draft.fd, data, len) ||
           fault_set_errno(&file->fault, errno, "cannot write %s", file->path);
}

gw_code patch_save(patch_fn *make, void *subject, const char *path, uint64_t *size, gw_error *error)
{
    struct drafting drafting = {0};
    struct patch_file file = {.path = path};
    gw_code code = GW_OK;
    if (draft_open(&file.draft, &drafting, path, DRAFT_MODE_DEFAULT, DRAFT_FOLLOW, &file.fault) &&
        !(code = make(subject, write_patch, &file, error)))
        draft_commit(&file.draft, NULL, &file.fault);
    draft_close(&file.draft);
    if (size)
        *size = file.size;
    return fault_is_set(&file.fault) ? fail_with_fault(error, &file.fault) : code;
}

static gw_code diff_project(void *project, gw_sink_fn *sink, void *user, gw_error *error)
{
    return gw_diff(project, sink, user, error);
}

gw_code gw_diff_save(gw_project *project, const char *path, uint64_t *size, gw_error *error)
{
    gw_code code = patch_save(diff_project, project, path, size, error);
    project->patch_has_gaps |= code != GW_OK;
    return code;
}
