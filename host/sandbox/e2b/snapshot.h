/* Snapshots. E2B saves a whole disk or nothing, so one that must leave something out takes a
 * detour: a draft of the disk, a short-lived sandbox made from that and scrubbed, and a snapshot of
 * this. The sandbox itself loses nothing. Owns nothing. */
#ifndef HOST_SANDBOX_E2B_SNAPSHOT_H
#define HOST_SANDBOX_E2B_SNAPSHOT_H

#include "host/sandbox/e2b/state.h"

gw_code e2b_snapshot(gw_sandbox *sandbox, const char *name, const struct cleaning *cleaning,
                     gw_error *error);

#endif
