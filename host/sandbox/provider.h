/* The inside of gw_provider: settings, resolved once. It owns its strings, and borrows the loop. */
#ifndef HOST_SANDBOX_PROVIDER_H
#define HOST_SANDBOX_PROVIDER_H

#include "host/link/loop.h"
#include "host/sandbox/text.h"

/* Where a template holds the bridge. A file there is used if it is the very one that we carry. */
#define TEMPLATE_BRIDGE_PATH "/usr/local/bin/gangway-bridge"

#define DOMAIN_CHARS TEXT_ALNUM "-.:"

struct gw_provider {
    gw_loop *loop;
    char *api_key; /* or NULL */
    char *domain;
    char *api_url;     /* without a slash at the end */
    char *sandbox_url; /* likewise, or NULL */
    char *home;        /* or NULL, if nothing says where it is */
    uint64_t give_up_ms;
    uint32_t ping_ms;
};

/* Fails unless there is a key, and it looks like one of E2B's. */
gw_code provider_check_key(const gw_provider *provider, gw_error *error);

#define ACCOUNT_LEN 16
/* A fingerprint of the key and the region, from which neither can be recovered. */
void provider_account(const gw_provider *provider, char account[ACCOUNT_LEN + 1]);
/* How long to keep trying. */
uint64_t provider_patience(const gw_provider *provider);

#endif
