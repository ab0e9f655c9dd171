/* The host's end of a TCP connection in the sandbox: a request, and the two streams that it names.
 * Its owner embeds a tunnel, zeroed, and must close it. A listener is a named loopback port of the
 * sandbox; its owner makes a tunnel for each caller that it will take. */
#ifndef HOST_TUNNELS_TUNNEL_H
#define HOST_TUNNELS_TUNNEL_H

#include "host/link/client.h"
#include "protocol/wire/duplex.h"

#define LISTENER_LABEL_MAX 128

struct host_tunnel {
    struct duplex duplex;
    bool is_open;         /* the bridge has its socket */
    struct fault refusal; /* or it never will */
    /* Either of those, or a stream, has changed. Runs in the loop, and may close the tunnel. */
    void (*changed)(struct host_tunnel *tunnel);

    /* private */
    struct call opening;
    struct tunnel_listener *listener;
    struct list in_listener;
};

/* Asks for a connection to a loopback port. Data may follow at once. */
gw_code tunnel_connect(struct host_tunnel *tunnel, gw_client *client, uint16_t port,
                       gw_error *error);
/* Unless `duplex.out` has ended and all arrived, the sandbox's side is reset. */
void tunnel_close(struct host_tunnel *tunnel, const struct fault *why);

struct listener_ops {
    /* A zeroed tunnel with `changed` set, which hears of nothing until it is open; or NULL. */
    struct host_tunnel *(*make)(void *owner);
    /* Closes and frees one, open or not. */
    void (*discard)(struct host_tunnel *tunnel);
    size_t tunnels_max; /* further callers wait in the sandbox */
};

struct listener_options {
    const char *name;
    const char *cookie; /* kept with the name if that is new; may be NULL */
    uint16_t port;      /* 0: any, or the one that the name has */
    const struct listener_ops *ops;
    void *owner;
};

struct tunnel_listener {
    uint16_t port;
    char cookie[LISTENER_LABEL_MAX + 1];
    gw_error failure; /* set once it takes no more callers, for good */

    /* private */
    gw_client *client;
    const struct listener_ops *ops;
    void *owner;
    char name[LISTENER_LABEL_MAX + 1];
    char instance[WIRE_ID_LEN + 1]; /* of the bridge that has the name */
    uint64_t epoch;
    struct list tunnels;
    size_t tunnel_count, waiting_count;
    uv_timer_t top_up;
    struct call reopening; /* after the bridge was restarted */
};

/* Takes the name over from whichever client served it. Blocks. */
gw_code listener_open(gw_client *client, const struct listener_options *options,
                      struct tunnel_listener **listener, gw_error *error);
/* Discards its tunnels, and frees it. With `keep_port`, callers wait for the next client that takes
 * the name. Takes NULL. */
void listener_close(struct tunnel_listener *listener, bool keep_port);

#endif
