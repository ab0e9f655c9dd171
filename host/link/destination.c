#include "host/link/destination.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/text.h"
#include "host/link/curl_transport.h"

static const struct {
    const char *prefix;
    const struct transport_ops *transport;
} transports[] = {
    {"ws://", &curl_transport},
    {"wss://", &curl_transport},
};

static const struct transport_ops *transport_for(const char *url)
{
    for (size_t i = 0; url && i < COUNT_OF(transports); i++)
        if (strncasecmp(url, transports[i].prefix, strlen(transports[i].prefix)) == 0)
            return transports[i].transport;
    return NULL;
}

gw_code destination_set(struct destination *destination, const char *url, const char *client_id,
                        gw_error *error)
{
    struct destination made = {.transport = transport_for(url)};
    if (!made.transport)
        return fail(error, GW_ERR_INVALID, "a bridge's URL starts with ws:// or wss://");
    gw_code code = made.transport->parse(url, &made, error);
    if (!code && !text_printf(&made.resource, "%s%cclient=%s", made.resource,
                              strchr(made.resource, '?') ? '&' : '?', client_id))
        code = fail_no_memory(error);
    destination_free(code ? &made : destination);
    if (!code)
        *destination = made;
    return code;
}

void destination_free(struct destination *destination)
{
    free(destination->target);
    free(destination->resource);
    free(destination->address);
}
