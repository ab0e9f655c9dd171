/* One TCP connection in the sandbox, carried to a client. A tunnel begins as a request that names
 * two streams, is answered once it has a socket, and frees itself when either end is done. */
#ifndef BRIDGE_TUNNELS_TUNNEL_H
#define BRIDGE_TUNNELS_TUNNEL_H

#include "bridge/clients/rpc.h"
#include "bridge/os/poller.h"
#include "protocol/wire/duplex.h"

struct tunnel {
    struct list node; /* for whoever is to find it a socket; it leaves the list when it ends */
    struct rpc rpc;
    struct duplex duplex;
    struct poller socket;
    bool is_carrying;
    /* Optional. Until it is carrying: its client has been heard from. */
    void (*stirred)(struct tunnel *tunnel);
    void *owner;
    uint16_t port;
    bool tries_ipv6;
};

/* NULL if the request was refused, and has been told why. */
struct tunnel *tunnel_new(const struct rpc *rpc, struct json args);
/* Takes a connected socket and answers the request. The tunnel may be gone afterwards. */
void tunnel_carry(struct tunnel *tunnel, int fd);
/* Refuses the request, or else resets the connection. */
void tunnel_abort(struct tunnel *tunnel, const struct fault *fault);

/* The handler of tunnel.connect. */
void tunnel_dial(const struct rpc *rpc, struct json args);

#endif
