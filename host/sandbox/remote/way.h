/* The way into a remote box: all that tells ssh from exec. It is a command of this machine that
 * runs `sh` there. Scripts go to that shell's stdin, so no login shell or engine has to quote them
 * rightly, and nothing in them shows in a list of processes. Owns nothing. */
#ifndef HOST_SANDBOX_REMOTE_WAY_H
#define HOST_SANDBOX_REMOTE_WAY_H

#include "host/sandbox/handle.h"

/* Set for the command. A box that sees it has been handed this machine's environment. */
#define OUTSIDE_VARIABLE "GANGWAY_OUTSIDE"

enum setback {
    SETBACK_LASTING,
    SETBACK_PASSING, /* it may well work in a moment */
    SETBACK_LOGIN,   /* it would work if the user could be asked something */
};

struct remote_kind {
    struct sandbox_kind kind;

    /* Appends the shell command. It never prompts. */
    void (*put_command)(const gw_sandbox *sandbox, struct buf *out);
    /* How the user named the box. */
    const char *(*place)(const struct saved *saved);
    /* Words the error for a command that failed with `words`, before the box's shell ran. */
    enum setback (*explain)(const gw_sandbox *sandbox, const char *words, gw_error *error);

    /* Optional: has the user log in at the terminal, so that the command works for a while. */
    gw_code (*log_in)(gw_sandbox *sandbox, gw_error *error);
    void (*log_out)(gw_sandbox *sandbox); /* with `log_in` */
};

static inline const struct remote_kind *way_of(const gw_sandbox *sandbox)
{
    return CONTAINER_OF(sandbox->kind, const struct remote_kind, kind);
}

static inline const char *place_of(const gw_sandbox *sandbox)
{
    return way_of(sandbox)->place(&sandbox->saved);
}

/* Appends what leads up to any command of the way's. */
void way_put_prelude(const gw_sandbox *sandbox, struct buf *out);
/* Appends the whole command. */
void way_put_command(const gw_sandbox *sandbox, struct buf *out);
/* Whether this process has a terminal, and is in its foreground. */
bool way_may_prompt(void);

#endif
