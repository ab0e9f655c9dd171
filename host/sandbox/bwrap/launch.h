/* Opening a box, running the bridge's commands in it, and ending it. Owns nothing. */
#ifndef HOST_SANDBOX_BWRAP_LAUNCH_H
#define HOST_SANDBOX_BWRAP_LAUNCH_H

#include "host/sandbox/handle.h"

/* Hold this around all that opens or ends the box. The caller closes `*lock`, which may be -1. */
gw_code launch_lock(const gw_sandbox *sandbox, int *lock, gw_error *error);

/* Opens the box unless it is open, and launches a bridge, perhaps in place of one that runs. */
gw_code launch_bridge(gw_sandbox *sandbox, bool replaces, gw_error *error);
/* Runs `authorize`, `status` or `stop`, and tells whether there was a bridge for it. The handle
 * keeps the pid that `status` reports. */
gw_code launch_control(gw_sandbox *sandbox, const char *verb, bool *was_running, gw_error *error);
/* Returns once all its processes have gone. */
gw_code launch_end_box(const gw_sandbox *sandbox, gw_error *error);
gw_code launch_route(gw_sandbox *sandbox, struct route *route, gw_error *error);

#endif
