#include "host/project/pulled.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/project/file.h"

enum { SETTLED, PENDING, LIST_COUNT };

/* The inode tells a directory from another host's of the same name, or an earlier one's. */
static gw_code locate(struct pulled *pulled, const gw_project *project, const char *to,
                      gw_error *error)
{
    struct stat status;
    char *real = stat(to, &status) == 0 ? realpath(to, NULL) : NULL;
    if (!real)
        return fail_errno(error, errno, "cannot read %s", to);
    if (project->origin.len > 0 && strcmp(project->origin.data, real) != 0)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "%s is not the folder that was pushed, which is %s", real, project->origin.data);
    struct buf key = {0};
    char id[PROJECT_FILE_ID_SIZE];
    bool ok = buf_printf(&key, "%ju %s", (uintmax_t)status.st_ino, real);
    project_file_id(&key, id);
    buf_free(&key);
    free(real);
    return ok && buf_printf(&pulled->path, "%s/pulls/%s", project->home.data, id)
               ? GW_OK
               : fail_no_memory(error);
}

/* Finds out how far a pull got that did not finish. One that turns a file into a directory, or the
 * other way round, may have stopped with neither there. */
static bool settle(struct pulled *pulled, const struct manifest *pending, struct tree *tree)
{
    struct channel *channel = tree->channel;
    struct manifest made = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < pending->count; i++) {
        const struct entry *meant = manifest_at(pending, i);
        const struct entry *was = manifest_find(&pulled->shared, meant->path);
        struct entry ours;
        ok = channel->ops->pulse(channel) && tree_describe(tree, meant->path, &ours);
        bool is_halfway = ok && was && ours.type == ENTRY_MISSING &&
                          (was->type == ENTRY_DIRECTORY) != (meant->type == ENTRY_DIRECTORY);
        if (ok && (is_halfway || entry_same(&ours, meant)))
            ok = manifest_add(&made, &ours, &channel->fault);
    }
    ok = ok && manifest_apply(&pulled->shared, &made, false, &channel->fault);
    manifest_free(&made);
    return ok;
}

gw_code pulled_load(struct pulled *pulled, const gw_project *project, const char *to,
                    struct tree *tree, gw_error *error)
{
    struct project_file record = {0};
    struct manifest lists[LIST_COUNT] = {0};
    struct fault *fault = &tree->channel->fault;
    gw_code code = locate(pulled, project, to, error);
    if (code)
        return code;
    code = project_file_load(project->view, pulled->path.data, &record, lists, LIST_COUNT, error);
    if (!code || code == GW_ERR_NOT_FOUND)
        code = manifest_apply(&pulled->shared, &project->shared, false, fault) &&
                       manifest_apply(&pulled->shared, &lists[SETTLED], false, fault) &&
                       settle(pulled, &lists[PENDING], tree)
                   ? GW_OK
                   : file_op_explain(CONTAINER_OF(tree->channel, struct file_op, channel), error);
    pulled->is_stale = lists[PENDING].count > 0;
    project_file_free(&record);
    manifest_free(&lists[SETTLED]);
    manifest_free(&lists[PENDING]);
    return code;
}

gw_code pulled_save(const struct pulled *pulled, const gw_project *project,
                    const struct manifest *pending, gw_error *error)
{
    struct manifest lists[LIST_COUNT] = {[PENDING] = *pending};
    struct fault fault = {0};
    gw_code code = manifest_changes(&project->shared, &pulled->shared, &lists[SETTLED], &fault)
                       ? project_file_save(project->view, pulled->path.data, 0, &(struct buf){0},
                                           lists, LIST_COUNT, error)
                       : fail_with_fault(error, &fault);
    manifest_free(&lists[SETTLED]);
    return code;
}

void pulled_free(struct pulled *pulled)
{
    manifest_free(&pulled->shared);
    buf_free(&pulled->path);
}
