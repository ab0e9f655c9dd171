/* GW_JOB_PROFILE: what the sandbox user's login shell would do to a job's environment. A job of
 * its own finds that out, so the real job is started like any other, by any bridge. */
#ifndef HOST_JOBS_PROFILE_H
#define HOST_JOBS_PROFILE_H

#include "host/link/client.h"

/* Appends "NAME=value" to set and "NAME" to unset, each with a NUL after it. A profile that fails
 * or hangs costs a warning, and gives what it had done by then. `user` may be NULL. */
gw_code profile_read(gw_client *client, const char *user, struct buf *changes, gw_error *error);

#endif
