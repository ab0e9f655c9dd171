/* TCP over the link, to reach a server in the sandbox or to let the sandbox reach one here. Each
 * connection keeps its half-closes, and survives a reconnect. It takes an owner's token.
 *
 * Bytes move while the loop runs, so during any waiting call. The caller owns a forward, and closes
 * it before its client. */
#ifndef GANGWAY_TUNNEL_H
#define GANGWAY_TUNNEL_H

#include "client.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_forward gw_forward;

/* The sandbox listens, and its callers are connected to the local port. */
#define GW_FORWARD_REVERSE 0x1u

typedef struct gw_forward_options {
    size_t size;
    const char *local_address; /* numeric; default: loopback */
    uint16_t local_port;       /* the side that listens may have 0, which picks a free port */
    uint16_t remote_port;      /* on the sandbox's loopback */
    uint32_t flags;
} gw_forward_options;

/* Returns once it is listening. A connection that cannot be made is reset, and the log is told why.
 * A reverse forward takes its port over from any earlier one. */
gw_code gw_forward_open(gw_client *client, const gw_forward_options *options, gw_forward **forward,
                        gw_error *error);
/* The port that listens: here, or with GW_FORWARD_REVERSE in the sandbox. */
uint16_t gw_forward_port(const gw_forward *forward);
/* Carries connections until the time has passed (GW_AGAIN), or the link or the port is lost. */
gw_code gw_forward_run(gw_forward *forward, int timeout_ms, gw_error *error);
/* Stops listening, and resets the connections that are still open. */
void gw_forward_close(gw_forward *forward);

#ifdef __cplusplus
}
#endif

#endif
