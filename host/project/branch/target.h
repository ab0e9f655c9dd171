/* The branch that is to be written, in a repository on this machine: whether it may be, and the one
 * step that does it. Each pull leaves a note in the branch's own reflog, where no sandbox can
 * reach, by which the next knows the branch again. A target starts zeroed, and must be closed. */
#ifndef HOST_PROJECT_BRANCH_TARGET_H
#define HOST_PROJECT_BRANCH_TARGET_H

#include "host/project/file.h"
#include "host/project/local_git.h"

struct target {
    struct local_git git; /* at the top of the working tree */
    const char *name;
    char empty_tree[OBJECT_ID_SIZE];
    /* Both are empty for a new branch. */
    char tip[OBJECT_ID_SIZE];
    char pulled_head[OBJECT_ID_SIZE]; /* the sandbox's HEAD at the last pull, if it had one */

    /* private */
    char key[PROJECT_FILE_ID_SIZE];
};

/* Checks the name, the repository around `directory` and the user's identity. */
gw_code target_open(struct target *target, gw_loop *loop, const char *directory, const char *name,
                    gw_error *error);
void target_close(struct target *target);

/* The branch must be new, or else be as the last pull of `project` left it, which may be NULL. */
gw_code target_claim(struct target *target, const gw_project *project, gw_error *error);
/* Sets the branch to `commit`, unless it has changed since the claim. `head` is the sandbox's. */
gw_code target_move(const struct target *target, const char *commit, const char *head,
                    gw_error *error);
/* GW_ERR_CONFLICT if it is the current branch of some worktree. */
gw_code target_check_unused(const struct target *target, gw_error *error);

#endif
