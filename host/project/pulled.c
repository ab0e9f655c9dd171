#include "host/project/pulled.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/files/carry.h"
#include "host/project/file.h"

#define MILLISECOND_NS 1000000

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

static gw_code describe_here(struct tree *tree, const struct manifest *wanted,
                             struct manifest *found, gw_error *error)
{
    struct channel *channel = tree->channel;
    for (size_t i = 0; i < wanted->count; i++) {
        struct entry ours;
        if (!channel->ops->pulse(channel) ||
            !tree_describe(tree, manifest_at(wanted, i)->path, &ours) ||
            !manifest_add(found, &ours, &channel->fault))
            return file_op_explain(CONTAINER_OF(channel, struct file_op, channel), error);
    }
    return GW_OK;
}

/* Takes in as much of unfinished work as was `found` done. Work that turns a file into a directory,
 * or the other way round, may have stopped with neither there. */
static bool settle(struct pulled *pulled, const struct manifest *pending,
                   const struct manifest *found, struct fault *fault)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct entry *meant = manifest_at(pending, i);
        const struct entry *was = manifest_find(&pulled->shared, meant->path);
        struct entry *now = manifest_at(found, i);
        bool is_halfway = was && now->type == ENTRY_MISSING &&
                          (was->type == ENTRY_DIRECTORY) != (meant->type == ENTRY_DIRECTORY);
        now->action = is_halfway || entry_same(now, meant) ? ACTION_MAKE : ACTION_NONE;
    }
    return manifest_apply(&pulled->shared, found, true, fault);
}

gw_code pulled_load(struct pulled *pulled, const gw_project *project, const char *to,
                    struct tree *tree, gw_error *error)
{
    struct project_file record = {0};
    struct manifest lists[LIST_COUNT] = {0}, found = {0};
    struct fault fault;
    gw_code code = locate(pulled, project, to, error);
    if (code)
        return code;
    code = project_file_load(project->view, pulled->path.data, &record, lists, LIST_COUNT, error);
    if (!code || code == GW_ERR_NOT_FOUND)
        code = json_is_true(json_get(record.header, "upward"))
                   ? fetch_digests(project->view->client, gw_project_directory(project),
                                   &lists[PENDING], &found, error)
                   : describe_here(tree, &lists[PENDING], &found, error);
    if (!code && !(manifest_apply(&pulled->shared, &project->shared, false, &fault) &&
                   manifest_apply(&pulled->shared, &lists[SETTLED], false, &fault) &&
                   settle(pulled, &lists[PENDING], &found, &fault)))
        code = fail_with_fault(error, &fault);
    pulled->is_stale = lists[PENDING].count > 0;
    pulled->compared_at = json_u64_or(json_get(record.header, "compared_ms"), 0) * MILLISECOND_NS;
    project_file_free(&record);
    manifest_free(&lists[SETTLED]);
    manifest_free(&lists[PENDING]);
    manifest_free(&found);
    return code;
}

/* A file that was only touched is listed too, so that a sync need not read it again. */
static bool list_settled(const struct manifest *pushed, const struct manifest *shared,
                         struct manifest *settled, struct fault *fault)
{
    struct pairing pairing = {.left = pushed, .right = shared};
    for (const struct entry *was, *now; next_pair(&pairing, &was, &now);) {
        struct entry change = now ? *now : entry_missing(was->path);
        bool differs =
            !entry_same(was, now) || (was && was->type == ENTRY_FILE && was->ctime != change.ctime);
        if (*change.path && differs && !manifest_add(settled, &change, fault))
            return false;
    }
    return true;
}

gw_code pulled_save(const struct pulled *pulled, const gw_project *project,
                    const struct manifest *pending, bool upward, gw_error *error)
{
    struct manifest lists[LIST_COUNT] = {[PENDING] = *pending};
    struct buf members = {0};
    struct fault fault = {0};
    if (upward)
        json_put_bool(&members, "upward", true);
    if (pulled->compared_at)
        json_put_u64(&members, "compared_ms", pulled->compared_at / MILLISECOND_NS);
    gw_code code = list_settled(&project->shared, &pulled->shared, &lists[SETTLED], &fault)
                       ? project_file_save(project->view, pulled->path.data, 0, &members, lists,
                                           LIST_COUNT, error)
                       : fail_with_fault(error, &fault);
    manifest_free(&lists[SETTLED]);
    buf_free(&members);
    return code;
}

void pulled_free(struct pulled *pulled)
{
    manifest_free(&pulled->shared);
    buf_free(&pulled->path);
}
