/* A shell in a remote box, which runs one script after another on one login. Fill in the first
 * members of a zeroed one, and close it whatever happens. */
#ifndef HOST_SANDBOX_REMOTE_SHELL_H
#define HOST_SANDBOX_REMOTE_SHELL_H

#include "host/core/coprocess.h"
#include "host/sandbox/executable.h"
#include "host/sandbox/handle.h"

struct box_shell {
    gw_sandbox *sandbox;
    bool is_shielded;  /* a cancel is left for the next wait */
    bool is_hasty;     /* it soon gives up, tries only once, and asks the user nothing */
    bool has_answered; /* set once a script has begun */

    /* Of the last script. */
    int status;
    struct buf output; /* its stdout and stderr */

    /* private */
    struct coprocess *command;
    struct buf request;
    uint64_t started_at;
};

/* Sends a script, and does not wait. It may be run more than once. */
gw_code box_shell_start(struct box_shell *shell, const struct buf *script, gw_error *error);
/* Waits for its end. An `upload` goes to its stdin, after which the shell takes no more scripts. */
gw_code box_shell_finish(struct box_shell *shell, const struct executable *upload, gw_error *error);
void box_shell_close(struct box_shell *shell);

#endif
