/* One call through a model proxy, on a connection of its own. Its request is taken whole before the
 * upstream hears of it, so a link that drops in mid-request only delays it; the answer is streamed.
 * The proxy's listener owns each call, and the calls share the inside of the proxy. */
#ifndef HOST_AGENT_CREDENTIALS_MODEL_CALL_H
#define HOST_AGENT_CREDENTIALS_MODEL_CALL_H

#include "host/agent/credentials/model_request.h"
#include "host/tunnels/tunnel.h"

#define COOKIE_DIGITS 32
#define DUMMY_PREFIX  "gangway-dummy-"

struct model_proxy {
    gw_loop *loop;
    struct tunnel_listener *listener;
    const struct model_api *api;
    struct buf upstream, key;
    struct buf own_headers; /* lines that each end in a NUL */
    struct budget bodies;
    char base_url[sizeof "http://127.0.0.1:65535/v1"];
    char dummy_key[sizeof DUMMY_PREFIX + COOKIE_DIGITS];
};

/* For the listener_ops of a proxy. */
struct host_tunnel *model_call_new(void *proxy);
void model_call_discard(struct host_tunnel *tunnel);

#endif
