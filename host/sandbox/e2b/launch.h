/* Getting a bridge to run in an E2B sandbox. Owns nothing. */
#ifndef HOST_SANDBOX_E2B_LAUNCH_H
#define HOST_SANDBOX_E2B_LAUNCH_H

#include "host/sandbox/handle.h"

#define BRIDGE_PORT_DEFAULT 4000

/* For a new sandbox: stops a bridge that came with its snapshot, runs the setup commands, and
 * launches a bridge last. */
gw_code launch_fresh(gw_sandbox *sandbox, const char *const *setup, gw_error *error);
/* For any other: adds our token to the bridge that is running, or else launches one. */
gw_code launch_or_join(gw_sandbox *sandbox, gw_error *error);
/* Stops the bridge, if one is running. */
gw_code launch_undo(gw_sandbox *sandbox, gw_error *error);
/* Launches one that takes over from the running one. */
gw_code launch_in_place(gw_sandbox *sandbox, gw_error *error);

#endif
