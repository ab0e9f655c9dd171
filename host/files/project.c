#include "host/files/project.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/encoding.h"
#include "protocol/sha256.h"

#define STORE          ".gangway"
#define PUSHES         STORE "/pushes"
#define LATEST         PUSHES "/latest" /* holds the name of a directory */
#define RECORD_VERSION 1
#define ID_BYTES       8

/* "./app/" and "app" are one project, and so is the absolute path to it. */
static void normalise(struct buf *out, const char *directory, const char *base)
{
    if (*base && path_is_below(directory, base))
        directory += strlen(base) + 1;
    while (strncmp(directory, "./", 2) == 0 && directory[2] != '/' && directory[2] != '\0')
        directory += 2;
    size_t len = strlen(directory);
    while (len > 1 && directory[len - 1] == '/')
        len--;
    buf_add(out, directory, len);
}

gw_project *project_new(gw_view *view, const char *directory)
{
    gw_project *project = calloc(1, sizeof *project);
    if (!project)
        return NULL;
    project->view = view;
    normalise(&project->directory, directory, gw_view_directory(view));
    uint8_t digest[SHA256_LEN];
    char id[2 * ID_BYTES + 1];
    sha256_of(buf_text(&project->directory), project->directory.len, digest);
    hex_encode(digest, ID_BYTES, id);
    if (buf_printf(&project->home, PUSHES "/%s", id) &&
        buf_printf(&project->record, PUSHES "/%s/record", id) && !project->directory.failed)
        return project;
    gw_project_close(project);
    return NULL;
}

void gw_project_close(gw_project *project)
{
    if (!project)
        return;
    buf_free(&project->directory);
    buf_free(&project->home);
    buf_free(&project->record);
    buf_free(&project->exclude);
    buf_free(&project->diff_problem);
    lineage_free(&project->lineage);
    manifest_free(&project->shared);
    free(project);
}

const char *gw_project_directory(const gw_project *project)
{
    return buf_text(&project->directory);
}

gw_code project_scan(const gw_project *project, struct manifest *manifest, gw_error *error)
{
    struct buf exclude = {0};
    if (!buf_printf(&exclude, "%s\n.git", buf_text(&project->exclude)))
        return fail_no_memory(error);
    struct walk walk = {
        .top = gw_project_directory(project),
        .exclude = exclude.data,
        .gitignore = true,
        .lineage = &project->lineage,
    };
    gw_code code = scan_sandbox(project->view->client, &walk, manifest, error);
    buf_free(&exclude);
    return code;
}

/* ---- The record: pieces that hold a JSON header, an end, the shared entries, and an end ---- */

struct record_file {
    struct channel channel;
    struct buf bytes;
    size_t read;
};

static size_t read_bytes(struct channel *channel, void *out, size_t size)
{
    struct record_file *file = CONTAINER_OF(channel, struct record_file, channel);
    size = min_u64(size, file->bytes.len - file->read);
    memcpy(out, file->bytes.data + file->read, size);
    file->read += size;
    return size;
}

static bool add_bytes(struct channel *channel, const void *data, size_t len)
{
    return buf_add(&CONTAINER_OF(channel, struct record_file, channel)->bytes, data, len);
}

static const struct channel_ops record_ops = {.receive = read_bytes, .send = add_bytes};

static bool encode(const gw_project *project, struct channel *channel)
{
    struct buf header = {0};
    json_open_object(&header, NULL);
    json_put_u64(&header, "version", RECORD_VERSION);
    json_put_bytes_text(&header, "exclude", buf_text(&project->exclude));
    json_put_bytes_text(&header, "prefix", buf_text(&project->lineage.prefix));
    json_put_bytes_text(&header, "rules", buf_text(&project->lineage.rules));
    json_put_bytes_text(&header, "diff_problem", buf_text(&project->diff_problem));
    json_close_object(&header);
    bool ok = !header.failed && channel_write_data(channel, header.data, header.len) &&
              channel_write_end(channel);
    buf_free(&header);
    for (size_t i = 0; ok && i < project->shared.count; i++)
        ok = entry_write(channel, manifest_at(&project->shared, i));
    return ok && channel_write_end(channel) && channel_flush(channel);
}

static bool take_text(struct json header, const char *key, struct buf *out)
{
    const char *text = json_bytes_text(json_get(header, key));
    return text && buf_add_text(out, text);
}

static bool decode_header(gw_project *project, struct channel *channel)
{
    struct buf text = {.max = MESSAGE_MAX};
    struct piece piece;
    while (channel_read(channel, PIECE_DATA, &piece) && piece.kind == PIECE_DATA)
        buf_add(&text, piece.data, piece.len);
    struct json_doc doc = {0};
    struct json header = json_parse(&doc, buf_text(&text), text.len, MESSAGE_DEPTH_MAX);
    bool ok = json_u64_or(json_get(header, "version"), 0) == RECORD_VERSION &&
              take_text(header, "exclude", &project->exclude) &&
              take_text(header, "prefix", &project->lineage.prefix) &&
              take_text(header, "rules", &project->lineage.rules) &&
              take_text(header, "diff_problem", &project->diff_problem);
    json_doc_free(&doc);
    buf_free(&text);
    return ok;
}

static bool decode(gw_project *project, struct channel *channel)
{
    if (!decode_header(project, channel))
        return false;
    struct entry entry;
    while (entry_read(channel, &entry)) {
        if (!entry.path)
            return true;
        if (!manifest_precedes(&project->shared, entry.path) ||
            !manifest_add(&project->shared, &entry, &channel->fault))
            break;
    }
    return false;
}

/* ---- Saving and finding it ---- */

struct small_file {
    const char *path, *data;
    size_t len;
    gw_writer *writer;
};

/* They all set out before any is waited for, and so share a round trip. */
static gw_code write_files(gw_view *view, struct small_file *files, size_t count, gw_error *error)
{
    gw_code code = GW_OK;
    for (struct small_file *file = files; code <= GW_AGAIN && file < files + count; file++)
        if ((code = gw_writer_open(view, file->path, NULL, &file->writer, error)) == GW_OK &&
            (code = gw_writer_write(file->writer, file->data, file->len, error)) == GW_OK)
            code = gw_writer_commit(file->writer, 0, error);
    for (struct small_file *file = files; file < files + count; file++) {
        if (code <= GW_AGAIN)
            code = gw_writer_commit(file->writer, GW_FOREVER, error);
        gw_writer_close(file->writer);
    }
    return code;
}

gw_code project_save(const gw_project *project, bool is_latest, gw_error *error)
{
    struct record_file file = {.channel.ops = &record_ops};
    gw_code code;
    if (encode(project, &file.channel)) {
        struct small_file files[] = {
            {project->record.data, file.bytes.data, file.bytes.len, NULL},
            {LATEST, project->directory.data, project->directory.len, NULL},
            {STORE "/.gitignore", "*\n", strlen("*\n"), NULL},
        };
        code = write_files(project->view, files, is_latest ? COUNT_OF(files) : 1, error);
    } else {
        code = fail_no_memory(error);
    }
    channel_free(&file.channel);
    buf_free(&file.bytes);
    return code;
}

gw_code project_begin(gw_project *project, const char *from, gw_error *error)
{
    (void)from;
    gw_code code = diff_prepare(project, error);
    return code == GW_OK ? project_save(project, true, error) : code;
}

gw_code project_saved_at(const gw_project *project, uint64_t *time, gw_error *error)
{
    gw_file_info *info;
    gw_code code = gw_file_stat(project->view, project->record.data, 0, &info, error);
    *time = info ? (uint64_t)info->mtime * 1000000000 + info->mtime_ns : 0;
    gw_file_info_free(info);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

static gw_code load(gw_project *project, gw_error *error)
{
    struct record_file file = {.channel.ops = &record_ops};
    gw_code code = gw_file_read(project->view, project->record.data, NULL, &file.bytes.data,
                                &file.bytes.len, error);
    if (code == GW_ERR_NOT_FOUND)
        fail(error, code, "%s was not pushed to this sandbox; `gangway push` does that",
             gw_project_directory(project));
    if (code == GW_OK && !decode(project, &file.channel))
        code = fail(error, GW_ERR_UNSUPPORTED,
                    "%s is damaged or from a later release; `gangway cp -r` still gets the files",
                    project->record.data);
    channel_free(&file.channel);
    buf_free(&file.bytes);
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
                    "nothing was pushed to this sandbox; `gangway push` or `gangway run --push` "
                    "records what to compare with");
    if (code != GW_OK)
        return code;
    gw_project *made = project_new(view, directory ? directory : latest);
    free(latest);
    code = made ? load(made, error) : fail_no_memory(error);
    if (code == GW_OK)
        *project = made;
    else
        gw_project_close(made);
    return code;
}
