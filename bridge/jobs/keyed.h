/* Adding a whole input or a note to a job, at most once for each key, whichever client asks.
 * This module owns a long input while it arrives. */
#ifndef BRIDGE_JOBS_KEYED_H
#define BRIDGE_JOBS_KEYED_H

#include "bridge/clients/rpc.h"

void add_input(const struct rpc *rpc, struct json args);
void add_note(const struct rpc *rpc, struct json args);

#endif
