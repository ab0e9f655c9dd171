/* Visits a directory and all below it in the order of path_compare(), following no symlink but the
 * top itself. It holds one directory's names for each level, and keeps nothing afterwards. */
#ifndef PROTOCOL_DISK_WALK_H
#define PROTOCOL_DISK_WALK_H

#include "protocol/disk/entry.h"
#include "protocol/disk/git.h"

#define WALK_DEPTH_MAX 512

/* All of it holds only during the visit. */
struct sighting {
    struct entry entry;
    const struct stat *status;
    int parent; /* with `name`, for the *at() calls */
    const char *name;
    bool is_left_out; /* by a pattern or by git; see `shows_left_out` */
};

enum walk_verdict {
    WALK_ON,
    WALK_PAST, /* do not enter this directory */
    WALK_STOP, /* the visitor has set the fault */
};

/* Drafts are other transfers' unfinished files, or what is left of them. */
enum walk_drafts { DRAFTS_HIDDEN, DRAFTS_TIDIED, DRAFTS_SHOWN };

struct walk {
    const char *top;
    const char *start;   /* optional: walk only this directory, which lies below the top */
    const char *exclude; /* optional: patterns, one on each line */
    bool gitignore;      /* leave out what git would ignore; not with `start` */
    const struct lineage *lineage; /* with `gitignore`; by default it is looked up */
    /* Optional: adds the user's own rules for the repository at `path` from `top`. */
    bool (*user_rules)(const char *top, const char *path, struct buf *lines, struct fault *fault);
    bool lenient;        /* a directory that may not be read counts as empty */
    bool shows_left_out; /* visit that too, with all below it */
    enum walk_drafts drafts;

    /* A directory is visited before it is read, and if `leave` is set, again after its contents. */
    enum walk_verdict (*visit)(void *user, const struct sighting *sighting);
    enum walk_verdict (*leave)(void *user, const struct sighting *sighting);
    void *user;
};

bool walk_tree(const struct walk *walk, struct fault *fault);

#endif
