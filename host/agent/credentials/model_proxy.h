/* Keeps a model's key on the host. The CLI calls a loopback port of the sandbox with a dummy key;
 * each call comes over the link, is checked, and goes to one upstream with the real key.
 * The caller owns the proxy, and stops it before its client. */
#ifndef HOST_AGENT_CREDENTIALS_MODEL_PROXY_H
#define HOST_AGENT_CREDENTIALS_MODEL_PROXY_H

#include "host/agent/relay/relay.h"

struct model_proxy;

/* Copied. */
struct model_proxy_options {
    const char *session;
    struct json noted; /* as for relay_open() */
    const struct relay_api *api;
    const char *upstream;   /* the base URL, as the CLI would have been given it */
    const char *key_header; /* "x-api-key", or "authorization" for a bearer token */
    const char *key;
    const char *more_headers; /* "Name: value" lines to add to each call, or NULL */
};

/* Finds the mistakes that starting would, without a sandbox. */
gw_code model_proxy_check(const struct model_proxy_options *options, gw_error *error);
/* Takes the session's port over from any other host. Blocks. */
gw_code model_proxy_start(gw_client *client, const struct model_proxy_options *options,
                          struct model_proxy **proxy, gw_error *error);
/* Calls that are under way are reset, and the CLI tries them again. Takes NULL. */
void model_proxy_stop(struct model_proxy *proxy);
/* Has that close the port too, which otherwise waits for the next host. */
void model_proxy_give_up_port(struct model_proxy *proxy);
/* Closes the port of a session whose host is gone for good, if it has one. */
gw_code model_proxy_close_port(gw_client *client, const char *session, gw_error *error);

/* The CLI is given this URL, and the relay's dummy key. */
const char *model_proxy_base_url(const struct model_proxy *proxy);
const struct relay *model_proxy_relay(const struct model_proxy *proxy);

#endif
