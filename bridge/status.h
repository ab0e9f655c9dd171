/* Operations on the bridge as a whole, and its orderly end. This module owns the requests that
 * wait for that end. */
#ifndef BRIDGE_STATUS_H
#define BRIDGE_STATUS_H

#include "bridge/clients/rpc.h"
#include "bridge/os/bridge.h"

extern const struct op bridge_ops[];

/* Writes the members that describe the bridge. */
void bridge_put_status(struct buf *out);

/* Stops every job that is not to be handed over, then ends the process. */
void bridge_end(enum ending ending);

#endif
