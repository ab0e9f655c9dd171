/* The inside of gw_provider: settings, resolved once. It owns its strings, and borrows the loop. */
#ifndef HOST_SANDBOX_PROVIDER_H
#define HOST_SANDBOX_PROVIDER_H

#include "host/link/loop.h"

/* Where a template holds the bridge. A file there is used if it is the very one that we carry. */
#define TEMPLATE_BRIDGE_PATH "/usr/local/bin/gangway-bridge"

struct gw_provider {
    gw_loop *loop;
    char *api_key; /* or NULL */
    char *domain;
    char *api_url;     /* without a slash at the end */
    char *sandbox_url; /* likewise, or NULL */
    char *home;        /* or NULL, if nothing says where it is */
    uint64_t give_up_ms;
    uint32_t ping_ms;
    int64_t clock_skew_ms; /* how far E2B's clock is ahead of ours */
};

/* Fails unless there is a key, and it looks like one of E2B's. */
gw_code provider_check_key(const gw_provider *provider, gw_error *error);

#endif
