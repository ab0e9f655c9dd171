/* A list of entries in memory: what a tree holds, or the steps that will change one.
 * A zeroed manifest is empty and ready, and owns copies of its entries. */
#ifndef HOST_FILES_MANIFEST_H
#define HOST_FILES_MANIFEST_H

#include "protocol/disk/entry.h"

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

/* Takes the next path from two such lists; NULL stands where one lacks it. */
struct pairing {
    const struct manifest *left, *right;
    size_t left_at, right_at;
};

bool next_pair(struct pairing *pairing, const struct entry **left, const struct entry **right);

/* Changes are a list in the order of a walk, where what was removed is ENTRY_MISSING. */
bool manifest_changes(const struct manifest *old, const struct manifest *fresh,
                      struct manifest *changes, struct fault *fault);
/* Makes changes to a tree, which keeps their actions; with `only_made`, those of ACTION_MAKE alone.
 * It stays a tree: each entry gets its parents, and what is no directory loses its children. */
bool manifest_apply(struct manifest *tree, const struct manifest *changes, bool only_made,
                    struct fault *fault);

static inline struct entry entry_missing(const char *path)
{
    return (struct entry){.path = path, .target = ""};
}

/* True of a file or a symlink, which is all that git keeps. NULL counts as missing. */
static inline bool entry_is_leaf(const struct entry *entry)
{
    return entry && (entry->type == ENTRY_FILE || entry->type == ENTRY_SYMLINK);
}

/* By content and, like git, by no bit of the mode but whether a file can be run. A file without a
 * digest is like no other. NULL counts as missing. */
bool entry_same(const struct entry *a, const struct entry *b);
/* By type, size, mode and mtime. */
bool entry_same_status(const struct entry *a, const struct entry *b);

/* True if any name in the path is ".git", in whatever case: some file systems ignore it. */
bool is_in_git(const char *path);

#endif
