/* Pausing, waking, extending and measuring a sandbox on E2B, and setting its policy. Owns nothing.
 */
#ifndef HOST_SANDBOX_E2B_CONTROL_H
#define HOST_SANDBOX_E2B_CONTROL_H

#include "host/sandbox/e2b/state.h"

gw_code e2b_pause(gw_sandbox *sandbox, gw_error *error);
gw_code e2b_wake(gw_sandbox *sandbox, gw_error *error);
gw_code e2b_extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error);
gw_code e2b_measure(gw_sandbox *sandbox, gw_error *error);
gw_code e2b_set_network(gw_sandbox *sandbox, const gw_network_policy *policy, gw_error *error);

#endif
