/* The bridge's operations on jobs; docs/internals/protocol.md describes them. */
#ifndef BRIDGE_JOBS_OPS_H
#define BRIDGE_JOBS_OPS_H

#include "bridge/clients/rpc.h"

extern const struct op job_ops[];

#endif
