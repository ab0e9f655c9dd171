#include "host/files/withhold.h"

#include "protocol/files/ignore.h"

static bool is_same_file(const char *top, const struct entry *entry, const struct stat *wanted)
{
    if (entry->ctime != entry_of("", wanted).ctime)
        return false;
    struct buf path = {0};
    struct stat status;
    bool same = !buf_printf(&path, "%s/%s", top, entry->path) ||
                (lstat(path.data, &status) == 0 && status.st_dev == wanted->st_dev &&
                 status.st_ino == wanted->st_ino);
    buf_free(&path);
    return same;
}

static void withhold(const struct withholding *how, const struct ignore *include,
                     struct entry *entry)
{
    struct buf path = {0};
    if (ignore_matches(include, 0, entry->path, entry->type == ENTRY_DIRECTORY))
        return;
    if (buf_printf(&path, "%s%s", how->prefix, entry->path) && git_tracks(how->index, path.data)) {
        loop_log(how->loop, GW_LOG_WARNING,
                 "%s holds secrets, but git tracks it, so it goes into the sandbox", entry->path);
    } else {
        loop_log(how->loop, GW_LOG_INFO, "left out %s, which holds secrets", entry->path);
        entry->action = ACTION_REMOVE;
    }
    buf_free(&path);
}

gw_code withhold_secrets(const struct withholding *how, struct manifest *files, gw_error *error)
{
    struct buf lines = {0};
    struct ignore include = {0};
    gw_code code = join_patterns(how->options->include, &lines, error);
    if (code == GW_OK && !ignore_add(&include, buf_text(&lines), 0))
        code = fail_no_memory(error);
    struct stat status;
    for (const char *const *path = how->options->private_files; path && *path; path++)
        for (size_t i = stat(*path, &status) == 0 ? 1 : files->count; i < files->count; i++)
            if (is_same_file(how->top, manifest_at(files, i), &status))
                withhold(how, &include, manifest_at(files, i));
    ignore_free(&include);
    buf_free(&lines);
    return code == GW_OK ? scan_drop_marked(files, error) : code;
}
