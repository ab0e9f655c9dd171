/* The commits of a branch: what was uncommitted at the push, the agent's own, and what it left
 * uncommitted. One of the agent's is written anew only where its tree or a parent has to change, so
 * most often it keeps its id. The struct starts zeroed but for `trees`, and must be freed. */
#ifndef HOST_PROJECT_BRANCH_COMMITS_H
#define HOST_PROJECT_BRANCH_COMMITS_H

#include "host/project/branch/trees.h"

struct commits {
    struct trees *trees;

    char head[OBJECT_ID_SIZE]; /* the sandbox's */
    char tip[OBJECT_ID_SIZE];  /* the branch's */
    struct buf added;          /* the id and the subject of each new one, both with a NUL */
    bool has_work;             /* some are for the agent's work */

    /* private */
    char from[OBJECT_ID_SIZE], onto[OBJECT_ID_SIZE]; /* as for trees_move() */
    char tree[OBJECT_ID_SIZE];                       /* of `tip` */
    char joined[OBJECT_ID_SIZE]; /* one more parent, for the next commit on the tip */
    struct buf listing, theirs;
};

/* Makes them all in quarantine. `message` is for the last. */
gw_code commits_make(struct commits *commits, const char *message, gw_error *error);
void commits_free(struct commits *commits);

#endif
