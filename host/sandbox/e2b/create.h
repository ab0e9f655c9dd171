/* Creating and killing. A sandbox bills by the second, so whatever goes wrong here, exactly one
 * exists afterwards, or none. Owns nothing. */
#ifndef HOST_SANDBOX_E2B_CREATE_H
#define HOST_SANDBOX_E2B_CREATE_H

#include "host/sandbox/e2b/state.h"

gw_code e2b_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
/* Only has E2B make it, and keeps it alive: it gets no bridge. */
gw_code e2b_obtain(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
gw_code e2b_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
gw_code e2b_destroy(gw_sandbox *sandbox, gw_error *error);

#endif
