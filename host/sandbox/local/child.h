/* Running a short program on this machine, without the SIGCHLD handler that libuv would install.
 * The caller owns `output`. */
#ifndef HOST_SANDBOX_LOCAL_CHILD_H
#define HOST_SANDBOX_LOCAL_CHILD_H

#include "host/core/loop.h"

struct child {
    int status;        /* its exit code, or 128+N after signal N */
    struct buf output; /* the start of its stdout and stderr */
};

/* argv[0] is a path. A cancel does not cut it short. GW_ERR_TIMEOUT if it had to be killed after a
 * minute. */
gw_code child_run(struct child *child, gw_loop *loop, const char *directory,
                  const char *const *argv, const char *const *env, gw_error *error);

#endif
