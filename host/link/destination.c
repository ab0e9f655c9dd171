#include "host/link/destination.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/text.h"
#include "host/link/command_transport.h"
#include "host/link/curl_transport.h"
#include "protocol/wire/wire.h"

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

static gw_code from_url(struct destination *made, const char *url, gw_error *error)
{
    if ((made->transport = transport_for(url)))
        return made->transport->parse(url, made, error);
    fail(error, GW_ERR_INVALID, "a bridge's URL starts with ws:// or wss://");
    return GW_ERR_INVALID;
}

static gw_code from_route(struct destination *made, const struct route *route, gw_error *error)
{
    made->transport = &command_transport;
    bool has_memory = text_set(&made->target, route->command) &&
                      text_set(&made->input, route->input) &&
                      text_set(&made->address, route->address) &&
                      text_set(&made->resource, "http://localhost" WIRE_PATH);
    return has_memory ? GW_OK : fail_no_memory(error);
}

gw_code destination_set(struct destination *destination, const char *url, const struct route *route,
                        const char *client_id, gw_error *error)
{
    struct destination made = {0};
    gw_code code = route->command ? from_route(&made, route, error) : from_url(&made, url, error);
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
    free(destination->input);
}

gw_code route_set(struct route *route, const char *command, gw_error *error)
{
    int len = (int)strlen(command);
    while (len > 0 && strchr(" \t\r\n", command[len - 1]))
        len--;
    if (len == 0)
        return fail(error, GW_ERR_INVALID, "the command that leads to the bridge is empty");
    bool has_memory = text_printf(&route->command, "%.*s %s", len, command, "--framed") &&
                      text_printf(&route->address, "`%.*s`", len < 200 ? len : 200, command);
    return has_memory ? GW_OK : fail_no_memory(error);
}

void route_free(struct route *route)
{
    free(route->command);
    free(route->input);
    free(route->address);
}
