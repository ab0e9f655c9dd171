/* Keeping a client connected: dialling, the hello, the pulse, backing off and giving up.
 * For connect.c; it owns the client's socket and drives its timer. */
#ifndef HOST_LINK_DIAL_H
#define HOST_LINK_DIAL_H

#include "host/link/client.h"

#define NEVER UINT64_MAX

extern const struct mux_ops client_mux_ops;

/* Dials at the loop's next turn, with the whole give-up time ahead. */
void dial_start(gw_client *client);
void dial_stop(gw_client *client);

#endif
