/* The tunnel operations, and the listeners behind them. A listener is a loopback port under a name.
 * It belongs to the bridge: its callers wait in the kernel's queue until some client accepts them.
 */
#ifndef BRIDGE_TUNNELS_OPS_H
#define BRIDGE_TUNNELS_OPS_H

#include "bridge/clients/rpc.h"

extern const struct op tunnel_ops[];

#endif
