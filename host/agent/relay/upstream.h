/* Answering a relay's call by making it again from the host, with headers that the sandbox never
 * sees. The owner of an upstream fills it in, and frees it after closing the relay. */
#ifndef HOST_AGENT_RELAY_UPSTREAM_H
#define HOST_AGENT_RELAY_UPSTREAM_H

#include "host/agent/relay/relay.h"
#include "host/core/string_list.h"

struct upstream {
    const char *title;          /* as a sentence names it */
    struct string_list headers; /* "Name: value", to add to each call */
    struct string_list secrets; /* masked in the headers of an answer, and in all of an error */
};

/* Whether it is an http:// or https:// URL, and one word. */
bool upstream_takes(const char *url);
/* The call goes to `url` with `path` after it. */
void upstream_call(const struct upstream *upstream, struct relay_call *call, const char *url,
                   const char *path);
void upstream_free(struct upstream *upstream);

#endif
