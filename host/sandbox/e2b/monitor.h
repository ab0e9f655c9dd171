/* The monitor of a sandbox that is in use. It belongs to the handle, until it is stopped. */
#ifndef HOST_SANDBOX_E2B_MONITOR_H
#define HOST_SANDBOX_E2B_MONITOR_H

#include "host/sandbox/e2b/state.h"

/* Keeps the sandbox alive in the background, and tells its client what a refusal means. Starting
 * twice is harmless, and so is stopping or prompting what was not started. */
gw_code monitor_start(gw_sandbox *sandbox, gw_error *error);
void monitor_stop(gw_sandbox *sandbox);
/* Abandons what it is doing, and looks at the deadline afresh. */
void monitor_prompt(gw_sandbox *sandbox);
/* Whether it would end the pause that the sandbox was last seen in. */
bool monitor_would_wake(const gw_sandbox *sandbox);
/* Waits until it has no request on its way. */
gw_code monitor_settle(gw_sandbox *sandbox, gw_error *error);

#endif
