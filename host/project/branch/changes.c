#include "host/project/branch/changes.h"

#include <stdlib.h>
#include <string.h>

#include "host/project/snapshot.h"

void changes_free(struct changes *changes)
{
    buf_free(&changes->items);
    string_list_free(&changes->paths);
}

static void add(struct changes *changes, const char *prefix, struct change change)
{
    if ((change.path = string_list_printf(&changes->paths, "%s%s", prefix, change.path)))
        buf_add(&changes->items, &change, sizeof change);
    else
        changes->items.failed = true;
}

void changes_add(struct changes *changes, const struct change *change)
{
    add(changes, "", *change);
}

static int compare_changes(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

static gw_code sort(struct changes *changes, gw_error *error)
{
    if (changes_count(changes) > 1)
        qsort(changes->items.data, changes_count(changes), sizeof(struct change), compare_changes);
    return changes->items.failed ? fail_no_memory(error) : GW_OK;
}

static bool read_version(struct version *version, const char *mode)
{
    version->mode = (enum git_mode)strtoul(mode, NULL, 8);
    return is_object_id(version->id) &&
           (version_is_file(version) || version->mode == GIT_ABSENT ||
            version->mode == GIT_SYMLINK || version->mode == GIT_SUBMODULE);
}

gw_code changes_read(struct changes *changes, const struct buf *raw, const char *prefix,
                     gw_error *error)
{
    for (const char *line = buf_text(raw), *end = line + raw->len; line < end;) {
        struct change change = {.path = line + strlen(line) + 1};
        char old[sizeof "100644"], fresh[sizeof old];
        if (change.path >= end || strlen(change.path) > ENTRY_PATH_MAX ||
            sscanf(line, ":%6[0-7] %6[0-7] %64[0-9a-f] %64[0-9a-f]", old, fresh, change.old.id,
                   change.fresh.id) != 4 ||
            !read_version(&change.old, old) || !read_version(&change.fresh, fresh))
            return fail(error, GW_ERR_IO, "git listed the changes in no known form");
        add(changes, prefix, change);
        line = change.path + strlen(change.path) + 1;
    }
    return sort(changes, error);
}

gw_code changes_read_paths(struct changes *changes, const struct buf *paths, const char *prefix,
                           gw_error *error)
{
    for (size_t at = 0; at < paths->len; at += strlen(paths->data + at) + 1)
        add(changes, prefix, (struct change){.path = paths->data + at});
    return sort(changes, error);
}

void changes_write(const struct changes *changes, struct buf *out)
{
    out->failed |= changes->items.failed;
    for (size_t i = 0; i < changes_count(changes); i++) {
        const struct change *change = changes_at(changes, i);
        const struct version *fresh = &change->fresh;
        /* A removal has to name some object. */
        buf_printf(out, "%o %s\t%s%c", fresh->mode, *fresh->id ? fresh->id : change->old.id,
                   change->path, '\0');
    }
}

struct path_start {
    const char *path;
    size_t len;
};

static int compare_start(const void *key, const void *item)
{
    const struct path_start *start = key;
    const char *path = ((const struct change *)item)->path;
    int order = strncmp(start->path, path, start->len);
    return order ? order : -(path[start->len] != '\0');
}

static const struct change *find_start(const struct changes *changes, struct path_start start)
{
    size_t count = changes_count(changes);
    return count ? bsearch(&start, changes->items.data, count, sizeof(struct change), compare_start)
                 : NULL;
}

const struct change *changes_find(const struct changes *changes, const char *path)
{
    return find_start(changes, (struct path_start){path, strlen(path)});
}

const struct change *changes_find_above(const struct changes *changes, const char *path)
{
    const struct change *found = changes_find(changes, path);
    for (const char *slash = path; !found && (slash = strchr(slash, '/')); slash++)
        found = find_start(changes, (struct path_start){path, (size_t)(slash - path)});
    return found;
}
