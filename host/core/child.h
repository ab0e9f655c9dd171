/* Running a program on this machine, without the SIGCHLD handler that libuv would install.
 * The caller owns `output`. */
#ifndef HOST_CORE_CHILD_H
#define HOST_CORE_CHILD_H

#include "host/core/loop.h"

struct child {
    const char *title;   /* as an error names it */
    uint64_t timeout_ms; /* default: a minute */
    bool cancellable;    /* or else a cancel is left for the next wait */

    int status;        /* its exit code, or 128+N after signal N */
    struct buf output; /* the start of its stdout and stderr */
};

/* argv[0] is a path, or a name on the PATH of `env`. At the timeout, or a cancel, its process group
 * is killed. */
gw_code child_run(struct child *child, gw_loop *loop, const char *directory,
                  const char *const *argv, const char *const *env, gw_error *error);

enum child_socket { CHILD_STDIO, CHILD_STDERR, CHILD_LIFELINE, CHILD_SOCKETS };

/* Starts one that runs beside us, and gives the caller its non-blocking sockets to close. When it
 * ends, the lifeline gives its status as a line, and the rest of its process group is killed. When
 * the lifeline is closed, even by our death, the group has 1 s, then SIGTERM, then 2 s more. */
gw_code child_start(const char *directory, const char *const *argv, const char *const *env,
                    int sockets[CHILD_SOCKETS], gw_error *error);

#endif
