/* The inside of gw_provider: settings, resolved once. It owns its strings, and borrows the loop. */
#ifndef HOST_SANDBOX_PROVIDER_H
#define HOST_SANDBOX_PROVIDER_H

#include "host/core/loop.h"
#include "host/core/text.h"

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

    /* For waiting in turn with the process's other providers. */
    uint64_t number;       /* in the order of making */
    uint64_t queue_ms;     /* as in gw_sandbox_options, for waking a sandbox */
    uint64_t queued_until; /* when its last wait ended, by loop_now(); UINT64_MAX during one */
};

/* How long to keep trying. */
uint64_t provider_patience(const gw_provider *provider);

#endif
