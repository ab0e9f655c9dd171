/* Operations on the bridge as a whole, and its orderly end. This module owns the requests that
 * wait for that end. */
#ifndef BRIDGE_STATUS_H
#define BRIDGE_STATUS_H

#include "bridge/clients/rpc.h"

extern const struct op bridge_ops[];

/* Writes the members that describe the bridge. */
void bridge_put_status(struct buf *out);

/* Stops every job, then ends the process. */
void bridge_stop(void);

#endif
