/* Lists of files that differ between two of git's trees. A whole tree is listed as what it adds to
 * the empty one. A zeroed list is empty and ready, and owns its paths. */
#ifndef HOST_PROJECT_BRANCH_CHANGES_H
#define HOST_PROJECT_BRANCH_CHANGES_H

#include "host/core/string_list.h"
#include "host/project/project.h"

enum git_mode {
    GIT_ABSENT = 0,
    GIT_FILE = 0100644,
    GIT_PROGRAM = 0100755,
    GIT_SYMLINK = 0120000,
    GIT_SUBMODULE = 0160000,
};

struct version {
    enum git_mode mode;
    char id[OBJECT_ID_SIZE];
};

struct change {
    const char *path; /* from the repository's top */
    struct version old, fresh;
};

struct changes {
    struct buf items; /* has failed if memory ran out */
    struct string_list paths;
};

void changes_free(struct changes *changes);
void changes_add(struct changes *changes, const struct change *change);

/* Each adds to the list, with `prefix` before every path, and sorts it. They take the output of
 * `git diff-tree -r -z`, which is not trusted, and paths that end in a NUL. */
gw_code changes_read(struct changes *changes, const struct buf *raw, const char *prefix,
                     gw_error *error);
gw_code changes_read_paths(struct changes *changes, const struct buf *paths, const char *prefix,
                           gw_error *error);
/* The new versions, as `git update-index -z --index-info` takes them. */
void changes_write(const struct changes *changes, struct buf *out);

/* These two are for a sorted list. The second finds the path, or else a folder on the way to it. */
const struct change *changes_find(const struct changes *changes, const char *path);
const struct change *changes_find_above(const struct changes *changes, const char *path);

static inline size_t changes_count(const struct changes *changes)
{
    return changes->items.len / sizeof(struct change);
}

static inline struct change *changes_at(const struct changes *changes, size_t index)
{
    return (struct change *)(void *)changes->items.data + index;
}

static inline bool version_is_file(const struct version *version)
{
    return version->mode == GIT_FILE || version->mode == GIT_PROGRAM;
}

#endif
