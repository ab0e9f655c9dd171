/* The little that a walk must know of a git repository, read without git: which files it tracks,
 * since git never ignores those, and which rules reach a directory from above. What cannot be read
 * counts as empty. Each struct starts zeroed, and owns its memory. */
#ifndef PROTOCOL_FILES_GIT_H
#define PROTOCOL_FILES_GIT_H

#include "protocol/buf.h"

struct git_index {
    struct buf names;   /* each with a NUL, in git's order */
    struct buf offsets; /* size_t, into `names` */
};

/* Reads the index, and appends info/exclude to `rules` unless that is NULL. `top` is the open
 * directory that holds .git. False when out of memory. */
bool git_load(int top, struct git_index *index, struct buf *rules);
void git_index_free(struct git_index *index);
/* True if `path` is tracked, or is a directory that holds something tracked. */
bool git_tracks(const struct git_index *index, const char *path);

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
