/* The last spawn that was begun for each recent client, in memory that outlives a crash. A client
 * learns from it which of its spawns never ran, and so can be sent again. This module owns it. */
#ifndef BRIDGE_CLIENTS_SPAWNS_H
#define BRIDGE_CLIENTS_SPAWNS_H

#include "bridge/clients/clients.h"
#include "bridge/clients/rpc.h"

/* Call it before the first bridge is forked. Without it, the others do nothing. */
bool spawns_prepare(struct fault *fault);
/* Writes the hello's member, and keeps track of that client from now on. */
void spawns_put(struct buf *out, const struct client *client);
/* Call it before anything of that spawn can run. */
void spawns_note(const struct rpc *rpc, uint64_t request);

#endif
