/* The little that a walk must know of a git repository, read without git: which files it tracks,
 * since git never ignores those, and which rules reach a directory from above. What cannot be read
 * counts as empty. Each struct starts zeroed, and owns its memory. */
#ifndef PROTOCOL_DISK_GIT_H
#define PROTOCOL_DISK_GIT_H

#include "protocol/disk/git_index.h"

/* `top` is the open directory that holds .git. These two are false when out of memory. */

/* Finds the directory of this worktree, and the one that it shares with the others, which may be
 * the same. Each path is absolute or starts at `top`, and may lead nowhere. */
bool git_locate(int top, struct buf *own, struct buf *common);
/* Reads the index, and appends info/exclude to `rules`. Either may be NULL. */
bool git_load(int top, struct git_index *index, struct buf *rules);

/* Where a directory stands in the repository around it. All are empty if there is none, if the
 * directory is its top, or if the repository ignores it. */
struct lineage {
    struct buf top;    /* absolute */
    struct buf prefix; /* the way from the top, ending in a slash */
    struct buf rules;  /* those of its parents, as lines of a .gitignore at the top */
};

/* False when out of memory. */
bool lineage_find(struct lineage *lineage, const char *directory);
void lineage_free(struct lineage *lineage);

#endif
