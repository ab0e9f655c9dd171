/* From a message to its handler, if the client's scope allows. Owns nothing. */
#ifndef BRIDGE_CLIENTS_DISPATCH_H
#define BRIDGE_CLIENTS_DISPATCH_H

#include "bridge/clients/clients.h"
#include "bridge/clients/rpc.h"

/* From now on, serves the operations of these tables. The array ends in NULL, and must last. */
void dispatch_start(const struct op *const *served);
/* Writes the message that opens every connection. Its capabilities are the operations that this
 * client may use. */
void dispatch_put_hello(struct buf *out, const struct client *client);

#endif
