/* The record of a push: saving it, and finding it again. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/files/git/repository.h"
#include "host/project/file.h"
#include "host/project/snapshot.h"

#define LATEST           PROJECT_PUSHES "/latest" /* holds the name of a directory */
#define SPARSE_PATH_SIZE 64

/* ---- Saving ---- */

struct small_file {
    const char *path, *data;
    size_t len;
    gw_writer *writer;
};

/* They all set out before any is waited for, and so share a round trip. */
static gw_code commit_files(struct small_file *files, size_t count, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; code <= GW_AGAIN && i < count; i++)
        code = gw_writer_commit(files[i].writer, 0, error);
    for (size_t i = 0; code <= GW_AGAIN && i < count; i++)
        code = gw_writer_commit(files[i].writer, GW_FOREVER, error);
    return code;
}

/* The files travel while `snapshot`, unless it is NULL, is made. They land only if that works. */
static gw_code write_files(gw_project *project, struct small_file *files, size_t count,
                           gw_job *snapshot, gw_error *error)
{
    gw_code code = GW_OK;
    for (struct small_file *file = files; !code && file < files + count; file++)
        if (!(code = gw_writer_open(project->view, file->path, NULL, &file->writer, error)))
            code = gw_writer_write(file->writer, file->data, file->len, error);
    if (!code && snapshot)
        code = snapshot_await(project, snapshot, error);
    if (!code && !(snapshot && project->diff_problem.len > 0))
        code = commit_files(files, count, error);
    for (size_t i = 0; i < count; i++)
        gw_writer_close(files[i].writer);
    return code;
}

static void name_sparse(const gw_project *project, char path[SPARSE_PATH_SIZE])
{
    (void)snprintf(path, SPARSE_PATH_SIZE, "%s/sparse", project->home.data);
}

static void put_base(struct buf *members, const struct project_base *base)
{
    if (!*base->push_id)
        return;
    json_open_object(members, "base");
    json_put_text(members, "push", base->push_id);
    json_put_text(members, "commit", base->commit);
    json_put_bool(members, "sparse", base->sparse.len > 0);
    json_close_object(members);
}

static gw_code save(gw_project *project, gw_job *snapshot, gw_error *error)
{
    const struct buf *sparse = &project->base.sparse;
    char sparse_path[SPARSE_PATH_SIZE];
    struct buf members = {0}, bytes = {0};
    name_sparse(project, sparse_path);
    put_base(&members, &project->base);
    json_put_bytes_text(&members, "directory", gw_project_directory(project));
    json_put_bytes_text(&members, "origin", buf_text(&project->origin));
    json_put_bytes_text(&members, "exclude", buf_text(&project->exclude));
    json_put_bytes_text(&members, "prefix", buf_text(&project->lineage.prefix));
    json_put_bytes_text(&members, "rules", buf_text(&project->lineage.rules));
    json_put_bytes_text(&members, "diff_problem", buf_text(&project->diff_problem));
    if (project->is_aside)
        json_put_bool(&members, "aside", true);
    gw_code code = project_file_encode(&members, &project->shared, 1, &bytes, error);
    struct small_file files[4] = {
        {project->record.data, bytes.data, bytes.len, NULL},
        {PROJECT_STORE "/.gitignore", "*\n", strlen("*\n"), NULL},
    };
    size_t count = 2;
    if (sparse->len)
        files[count++] = (struct small_file){sparse_path, sparse->data, sparse->len, NULL};
    if (!project->is_aside)
        files[count++] =
            (struct small_file){LATEST, project->directory.data, project->directory.len, NULL};
    if (!code)
        code = write_files(project, files, count, snapshot, error);
    buf_free(&members);
    buf_free(&bytes);
    return code;
}

/* Reads the attributes that the user sets for every repository, from where git would at `top`. */
static bool load_user_attributes(const char *top, struct buf *lines, struct fault *fault)
{
    struct manifest only_top = {0};
    struct repositories found = {0};
    struct git_config config = {0};
    struct buf file = {0};
    bool ok = manifest_add(&only_top, &(struct entry){"", "", .type = ENTRY_DIRECTORY}, fault) &&
              repositories_find(&found, top, &only_top, fault);
    const struct repository *own = found.count > 0 && found.items->own ? found.items : NULL;
    if (ok &&
        (ok = git_config_read(&config, own ? own->own : NULL, own ? own->common : NULL, fault))) {
        const char *named = git_config_get(&config, "core.attributesfile");
        if (named)
            git_config_path(&file, named, top);
        else
            git_config_user_file(&file, "attributes");
        ok = (file.failed || load_optional(buf_text(&file), lines, fault)) &&
             (!(file.failed || lines->failed) ||
              fault_set(fault, FAULT_NO_MEMORY, "no memory to read git's attributes"));
    }
    buf_free(&file);
    git_config_free(&config);
    repositories_free(&found);
    manifest_free(&only_top);
    return ok;
}

/* They bear on what a patch can hold. git's scripts run with the project's home as theirs. */
static gw_code send_user_attributes(const gw_project *project, gw_error *error)
{
    struct buf top = {0}, path = {0}, lines = {0};
    struct fault fault;
    gw_code code = GW_OK;
    if (!buf_add(&top, project->origin.data,
                 excess(project->origin.len, project->lineage.prefix.len)) ||
        !buf_printf(&path, "%s/.config/git/attributes", project->home.data))
        code = fail_no_memory(error);
    else if (!load_user_attributes(buf_text(&top), &lines, &fault))
        code = fail_with_fault(error, &fault);
    else if (lines.len > 0)
        code = gw_file_write(project->view, path.data, NULL, lines.data, lines.len, error);
    buf_free(&top);
    buf_free(&path);
    buf_free(&lines);
    return code;
}

gw_code project_begin(gw_project *project, const char *from, gw_error *error)
{
    char *origin = realpath(from, NULL);
    if (!origin)
        return fail_errno(error, errno, "cannot read %s", from);
    bool ok = buf_add_text(&project->origin, origin);
    free(origin);
    /* An earlier project of this name may have left its marks. */
    gw_code code = ok ? gw_file_remove(project->view, project->home.data,
                                       GW_REMOVE_RECURSIVE | GW_REMOVE_MISSING_OK, error)
                      : fail_no_memory(error);
    gw_job *snapshot = NULL;
    if (!code && !(code = send_user_attributes(project, error)) &&
        !(code = snapshot_begin(project, &snapshot, error)))
        code = save(project, snapshot, error);
    git_dismiss(project, snapshot);
    return code || project->diff_problem.len == 0 ? code : save(project, NULL, error);
}

/* ---- Finding ---- */

static bool take_text(struct json header, const char *key, struct buf *out)
{
    const char *text = json_bytes_text(json_get(header, key));
    return text && buf_add_text(out, text);
}

static gw_code load_base(gw_project *project, struct json json, gw_error *error)
{
    struct project_base *base = &project->base;
    const char *commit = json_text_or(json_get(json, "commit"), "");
    if (*commit && !is_object_id(commit))
        return project_file_damaged(project->record.data, error);
    (void)snprintf(base->commit, sizeof base->commit, "%s", commit);
    (void)snprintf(base->push_id, sizeof base->push_id, "%s",
                   json_text_or(json_get(json, "push"), ""));
    if (!json_is_true(json_get(json, "sparse")))
        return GW_OK;
    char path[SPARSE_PATH_SIZE];
    name_sparse(project, path);
    return gw_file_read(project->view, path, NULL, &base->sparse.data, &base->sparse.len, error);
}

static gw_code load(gw_project *project, bool with_list, gw_error *error)
{
    struct project_file record = {0};
    const char *path = project->record.data;
    gw_code code =
        project_file_load(project->view, path, &record, &project->shared, with_list, error);
    if (code == GW_ERR_NOT_FOUND)
        fail(error, code, "%s was not pushed to this sandbox; `gangway push` does that",
             gw_project_directory(project));
    if (!code && !(take_text(record.header, "exclude", &project->exclude) &&
                   take_text(record.header, "prefix", &project->lineage.prefix) &&
                   take_text(record.header, "rules", &project->lineage.rules) &&
                   take_text(record.header, "diff_problem", &project->diff_problem)))
        code = project_file_damaged(path, error);
    if (!code && !take_text(record.header, "origin", &project->origin) && project->origin.failed)
        code = fail_no_memory(error);
    project->is_aside = !code && json_is_true(json_get(record.header, "aside"));
    if (!code)
        code = load_base(project, json_get(record.header, "base"), error);
    project_file_free(&record);
    return code;
}

gw_code gw_project_open(gw_view *view, const char *directory, gw_project **project, gw_error *error)
{
    gw_read_options short_text = {.size = sizeof short_text, .max_size = ENTRY_PATH_MAX};
    char *latest = NULL;
    *project = NULL;
    gw_code code = directory ? gw_client_ready(view->client, GW_FOREVER, error)
                             : gw_file_read(view, LATEST, &short_text, &latest, NULL, error);
    if (code == GW_ERR_NOT_FOUND)
        return fail(error, code,
                    "nothing was pushed to this sandbox; a push "
                    "records what to compare with");
    if (code)
        return code;
    gw_project *made = project_new(view, directory ? directory : latest);
    free(latest);
    code = made ? load(made, true, error) : fail_no_memory(error);
    if (!code)
        *project = made;
    else
        gw_project_close(made);
    return code;
}

gw_code project_open_header(gw_view *view, const char *directory, gw_project **project,
                            gw_error *error)
{
    *project = project_new(view, directory);
    gw_code code = *project ? load(*project, false, error) : fail_no_memory(error);
    if (code) {
        gw_project_close(*project);
        *project = NULL;
    }
    return code;
}

/* Adds the name of each directory in `path` to `names`, each with a NUL. */
static gw_code list_directories(gw_view *view, const char *path, struct buf *names, gw_error *error)
{
    gw_listing *listing;
    const gw_file_info *info;
    gw_code code = gw_listing_open(view, path, &listing, error);
    if (code)
        return code;
    while (!names->failed && !(code = gw_listing_next(listing, &info, GW_FOREVER, error)))
        if (info->type == GW_FILE_DIRECTORY)
            buf_add(names, info->name, strlen(info->name) + 1);
    gw_listing_close(listing);
    return names->failed ? fail_no_memory(error) : code == GW_END ? GW_OK : code;
}

/* The earliest records do not name their directory, which most often is among `guesses`. */
static gw_code find_directory(gw_view *view, const char *id, const struct buf *guesses,
                              struct buf *directory, gw_error *error)
{
    char guessed[PROJECT_FILE_ID_SIZE];
    for (size_t at = 0; at < guesses->len; at += strlen(guesses->data + at) + 1) {
        buf_add_text(directory, guesses->data + at);
        project_file_id(directory, guessed);
        if (strcmp(guessed, id) == 0)
            return GW_OK;
        buf_clear(directory);
    }
    struct buf path = {0};
    struct project_file record = {0};
    gw_code code = buf_printf(&path, PROJECT_PUSHES "/%s/record", id)
                       ? project_file_load(view, path.data, &record, NULL, 0, error)
                       : fail_no_memory(error);
    if (!code)
        (void)take_text(record.header, "directory", directory);
    project_file_free(&record);
    buf_free(&path);
    return code == GW_ERR_NOT_FOUND || code == GW_ERR_UNSUPPORTED ? GW_OK : code;
}

gw_code gw_project_list(gw_view *view, void (*each)(void *user, const char *directory), void *user,
                        gw_error *error)
{
    struct buf ids = {.max = MIB}, guesses = {.max = 16 * MIB};
    gw_code code = list_directories(view, PROJECT_PUSHES, &ids, error);
    if (!code)
        code = list_directories(view, ".", &guesses, error);
    for (size_t at = 0; !code && at < ids.len; at += strlen(ids.data + at) + 1) {
        struct buf directory = {0};
        code = find_directory(view, ids.data + at, &guesses, &directory, error);
        if (!code && directory.len > 0)
            each(user, directory.data);
        buf_free(&directory);
    }
    buf_free(&ids);
    buf_free(&guesses);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}
