/* This machine's git, with the user's own settings and credentials, run in small scripts. They
 * share a private folder, which is gone once the struct is closed. A zeroed one is closed. */
#ifndef HOST_PROJECT_LOCAL_GIT_H
#define HOST_PROJECT_LOCAL_GIT_H

#include "host/project/project.h"

struct local_git {
    gw_loop *loop;
    struct buf directory; /* where scripts start */
    struct buf scratch;   /* absolute; a script has it as $scratch */
};

struct local_run {
    const char *failure; /* what an error says, before git's own words */
    const char *script;  /* stops at the first command that fails */
    const char *arguments[4];
    const struct buf *input; /* optional */
    struct buf *output;      /* optional; it loses a last newline */
    bool holds_lock;         /* so a cancel waits until it has ended */
};

gw_code local_git_open(struct local_git *git, gw_loop *loop, const char *directory,
                       gw_error *error);
void local_git_close(struct local_git *git);

/* GW_ERR_IO if the script fails. */
gw_code local_git_run(const struct local_git *git, const struct local_run *run, gw_error *error);
/* Runs a script that prints the id of an object, or nothing. `id` may be among its arguments. */
gw_code local_git_id(const struct local_git *git, struct local_run run, char id[OBJECT_ID_SIZE],
                     gw_error *error);

/* The commit that is checked out in `directory`, which is empty on a branch that has none yet.
 * Without git or a repository it is not known, and that is no failure. */
gw_code local_git_head(gw_loop *loop, const char *directory, char id[OBJECT_ID_SIZE],
                       bool *is_known, gw_error *error);

#endif
