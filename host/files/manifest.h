/* A list of entries in memory: what a tree holds, or the steps that will change one.
 * A zeroed manifest is empty and ready, and owns copies of its entries. */
#ifndef HOST_FILES_MANIFEST_H
#define HOST_FILES_MANIFEST_H

#include "protocol/files/entry.h"

struct manifest {
    struct buf items;
    size_t count, bytes;
};

void manifest_free(struct manifest *manifest);
/* Fails once the list has grown to 256 MiB, which is over a million names. */
bool manifest_add(struct manifest *manifest, const struct entry *entry, struct fault *fault);
/* The same, with another action. */
bool manifest_add_step(struct manifest *manifest, const struct entry *entry,
                       enum entry_action action, struct fault *fault);

static inline struct entry *manifest_at(const struct manifest *manifest, size_t index)
{
    return ((struct entry *const *)(const void *)manifest->items.data)[index];
}

/* These three are for a list in the order of a walk. */
struct entry *manifest_find(const struct manifest *manifest, const char *path);
struct entry *manifest_find_parent(const struct manifest *manifest, const char *path);
/* True if `path` may come next. */
bool manifest_precedes(const struct manifest *manifest, const char *path);

/* True if any name in the path is ".git", in whatever case: some file systems ignore it. */
bool is_in_git(const char *path);

#endif
