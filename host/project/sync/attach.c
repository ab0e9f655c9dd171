/* Which project in the sandbox is the folder's. A file there, named for the folder, remembers it.
 */
#include <stdlib.h>
#include <string.h>

#include "host/project/file.h"
#include "host/project/sync/sync.h"

#define SYNCS        PROJECT_STORE "/syncs/"
#define POINTER_SIZE (sizeof SYNCS + PROJECT_FILE_ID_SIZE)

/* A sync mirrors the files as they are, and the result of a project with marks is something else.
 */
static gw_code is_fit(const gw_sync *sync, const gw_project *project, bool *fits, gw_error *error)
{
    struct buf mark = {0};
    uint64_t marked_at = 0;
    *fits = false;
    if (strcmp(buf_text(&project->origin), sync->folder) != 0)
        return GW_OK;
    gw_code code = buf_printf(&mark, "%s/marks/1", project->home.data)
                       ? project_file_time(sync->view, mark.data, &marked_at, error)
                       : fail_no_memory(error);
    buf_free(&mark);
    *fits = !code && marked_at == 0;
    return code;
}

/* The project of a part of a repository is a symlink to its neighbour. */
static gw_code locate(gw_sync *sync, const char *name, gw_error *error)
{
    gw_file_info *info;
    struct buf *path = &sync->directory;
    gw_code code = gw_file_stat(sync->view, name, 0, &info, error);
    if (code)
        return code;
    buf_clear(path);
    buf_add_text(path, *name == '/' ? "" : gw_view_directory(sync->view));
    if (path_append(path, name) && info->target) {
        buf_truncate(path, (size_t)(path_name(path->data) - path->data));
        buf_add_text(path, info->target);
    }
    gw_file_info_free(info);
    return path->failed ? fail_no_memory(error) : GW_OK;
}

static gw_code adopt(gw_sync *sync, gw_project *project, gw_error *error)
{
    gw_code code = locate(sync, gw_project_directory(project), error);
    if (!code)
        code = project_file_time(sync->view, project->record.data, &sync->pushed_at, error);
    if (!code)
        sync->project = project;
    return code;
}

/* Takes the project in `directory`, or with NULL the latest, if there is one and it will do. */
static gw_code consider(gw_sync *sync, const char *directory, gw_error *error)
{
    gw_project *project;
    bool fits = false;
    gw_code code = gw_project_open(sync->view, directory, &project, error);
    if (!code && !(code = is_fit(sync, project, &fits, error)) && fits)
        code = adopt(sync, project, error);
    if (!sync->project)
        gw_project_close(project);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

static gw_code push(gw_sync *sync, gw_error *error)
{
    gw_project *project;
    gw_copy_options options = sync_copy_options(sync);
    gw_code code = gw_push(sync->view, sync->folder, NULL, &options, &project, error);
    if (!code && (code = adopt(sync, project, error)))
        gw_project_close(project);
    return code;
}

/* The user may have pushed the folder, and set it up, before the first sync. */
static gw_code choose(gw_sync *sync, const char *pointer, gw_error *error)
{
    gw_code code = consider(sync, NULL, error);
    if (!code && !sync->project && *path_name(sync->folder))
        code = consider(sync, path_name(sync->folder), error);
    if (!code && !sync->project)
        code = push(sync, error);
    if (code)
        return code;
    const struct buf *name = &sync->project->directory;
    return gw_file_write(sync->view, pointer, NULL, name->data, name->len, error);
}

/* `name` gets the directory of the folder's project. The caller frees it. */
static gw_code read_pointer(gw_view *view, const struct buf *folder, char pointer[POINTER_SIZE],
                            char **name, gw_error *error)
{
    char id[PROJECT_FILE_ID_SIZE];
    project_file_id(folder, id);
    (void)snprintf(pointer, POINTER_SIZE, SYNCS "%s", id);
    gw_read_options short_text = {.size = sizeof short_text, .max_size = ENTRY_PATH_MAX};
    return gw_file_read(view, pointer, &short_text, name, NULL, error);
}

gw_code project_is_synced(const gw_project *project, bool *is_synced, gw_error *error)
{
    char pointer[POINTER_SIZE], *name = NULL;
    gw_code code = project->origin.len > 0
                       ? read_pointer(project->view, &project->origin, pointer, &name, error)
                       : GW_ERR_NOT_FOUND;
    *is_synced = !code && strcmp(name, gw_project_directory(project)) == 0;
    free(name);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

static gw_code find(gw_sync *sync, gw_error *error)
{
    char pointer[POINTER_SIZE], *name = NULL;
    const struct buf folder = {.data = sync->folder, .len = strlen(sync->folder)};
    gw_code code = read_pointer(sync->view, &folder, pointer, &name, error);
    if (!code)
        code = consider(sync, name, error);
    free(name);
    return sync->project || (code && code != GW_ERR_NOT_FOUND) ? code
                                                               : choose(sync, pointer, error);
}

gw_code sync_attach(gw_sync *sync, gw_error *error)
{
    if (sync->project) {
        uint64_t pushed_at;
        gw_code code = project_file_time(sync->view, sync->project->record.data, &pushed_at, error);
        if (code || pushed_at == sync->pushed_at)
            return code;
        return fail(error, GW_ERR_NOT_FOUND,
                    "%s in the sandbox is no longer the project that was being synced; start again",
                    sync->directory.data);
    }
    return find(sync, error);
}
