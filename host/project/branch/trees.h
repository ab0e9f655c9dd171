/* The trees of a branch: the push, each of the agent's commits, and the result.
 *
 * The sandbox knows files as they lie on its disk, and only those that were pushed. Here they are
 * laid over the commit that was checked out, in the form in which the user's git stores them.
 * The struct starts zeroed but for its first two members, and must be freed. */
#ifndef HOST_PROJECT_BRANCH_TREES_H
#define HOST_PROJECT_BRANCH_TREES_H

#include "host/project/branch/changes.h"
#include "host/project/branch/target.h"
#include "host/project/history.h"
#include "protocol/disk/ignore.h"

struct trees {
    gw_project *project;
    const struct target *target;

    const char *base;            /* the commit of the push, or else the empty tree */
    char pushed[OBJECT_ID_SIZE]; /* that, with what was uncommitted */
    size_t left_out;             /* files of the result, which warnings have named */

    /* private */
    struct result result;
    struct changes work;            /* the result, against the push; as on disk */
    struct changes sparse, ignored; /* tracked but not pushed, and the reverse */
    struct changes untracked;       /* by the agent, as with `git rm --cached`, and ignored */
    struct changes filtered;        /* what filters have made of files so far */
    struct ignore exclude, never_work;
};

/* Finds the result, fetches its files, and makes `pushed`. */
gw_code trees_begin(struct trees *trees, gw_error *error);
void trees_free(struct trees *trees);

/* One of the agent's commits, moved to other ground. */
struct moved_tree {
    const char *commit;
    const char *from, *onto; /* what differs from the first is laid over the second */
    bool is_rootless;        /* its history began in the sandbox, and knows only what was pushed */

    char id[OBJECT_ID_SIZE];
    size_t dropped; /* how many of its files were not the agent's work */
};

gw_code trees_move(struct trees *trees, struct moved_tree *moved, gw_error *error);
/* Whether some of what `commit` has changed since the push is the work of set-up or the check. */
gw_code trees_find_foreign(const struct trees *trees, const char *commit, bool *has_any,
                           gw_error *error);
/* Lays what was uncommitted at the push over another commit or tree than `base`. `tree` is empty if
 * that has changed one of those files itself. */
gw_code trees_move_pushed(const struct trees *trees, const char *onto, char tree[OBJECT_ID_SIZE],
                          gw_error *error);
/* Makes of `tree` one in which the pushed folder holds the result. */
gw_code trees_finish(struct trees *trees, char tree[OBJECT_ID_SIZE], gw_error *error);

#endif
