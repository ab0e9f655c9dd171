/* From a message to its handler, if the client's scope allows. Owns nothing. */
#ifndef BRIDGE_CLIENTS_DISPATCH_H
#define BRIDGE_CLIENTS_DISPATCH_H

#include "bridge/clients/clients.h"

void dispatch(struct client *client, uint64_t seq, struct json message);
/* Writes the message that opens every connection. Its capabilities are the operations that this
 * client may use. */
void dispatch_put_hello(struct buf *out, const struct client *client);

#endif
