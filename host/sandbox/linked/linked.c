#include "host/sandbox/linked/linked.h"

#include "host/link/destination.h"

static gw_code linked_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error)
{
    if (port)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s is only a link to a bridge, so its other ports have no known address",
                    sandbox->saved.name);
    if (sandbox->saved.command)
        return fail(error, GW_ERR_UNSUPPORTED, "%s is reached by a command, so it has no URL",
                    sandbox->saved.name);
    string_list_free(&sandbox->headers);
    if (!text_set(&sandbox->url, sandbox->saved.url) ||
        !string_list_add_all(&sandbox->headers, string_list_items(&sandbox->saved.headers)))
        return fail_no_memory(error);
    return GW_OK;
}

static gw_code linked_route(gw_sandbox *sandbox, struct route *route, gw_error *error)
{
    return sandbox->saved.command ? route_set(route, sandbox->saved.command, error) : GW_OK;
}

static gw_code linked_refresh(gw_sandbox *sandbox, gw_error *error)
{
    gw_client *client;
    gw_code code = gw_sandbox_client(sandbox, &client, error);
    if (code != GW_ERR_UNREACHABLE && code != GW_ERR_BRIDGE_DOWN)
        return code;
    sandbox->state = code == GW_ERR_BRIDGE_DOWN ? STATE_BRIDGE_DOWN : STATE_UNKNOWN;
    return GW_OK;
}

/* A bridge that someone else runs is often reached through a tunnel. */
static gw_code linked_attend(gw_sandbox *sandbox, gw_error *error)
{
    (void)error;
    sandbox->client->outwaits_refusals = true;
    return GW_OK;
}

static bool linked_is_complete(const struct saved *saved)
{
    return saved->url || saved->command;
}

static void linked_describe(const gw_sandbox *sandbox, struct buf *out)
{
    json_put_text(out, "url", sandbox->saved.url);
    json_put_bytes_text(out, "command", sandbox->saved.command);
}

const struct sandbox_kind linked_kind = {
    .id = GW_SANDBOX_LINKED,
    .name = "linked",
    .is_complete = linked_is_complete,
    .locate = linked_locate,
    .route = linked_route,
    .refresh = linked_refresh,
    .attend = linked_attend,
    .describe = linked_describe,
};

static gw_code link_to(gw_sandbox *sandbox, const char *name, const gw_client_options *given,
                       gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    gw_client_options bridge;
    gw_code code;
    if ((code = options_read(&bridge, sizeof bridge, given, error)) ||
        (code = handle_init(sandbox, &linked_kind, name, error)))
        return code;
    if (bridge.url && bridge.command)
        return fail(error, GW_ERR_INVALID, ROUTE_OR_URL);
    if (!text_set(&saved->url, bridge.url) || !text_set(&saved->command, bridge.command) ||
        !text_set(&saved->token, bridge.token) ||
        !string_list_add_all(&saved->headers, bridge.headers))
        return fail_no_memory(error);
    if ((code = handle_connect(sandbox, error)))
        return code;

    saved->ready = true;
    return store_add(sandbox->provider->home, saved, error);
}

gw_code gw_sandbox_link(gw_provider *provider, const char *name, const gw_client_options *bridge,
                        gw_sandbox **sandbox, gw_error *error)
{
    gw_sandbox *handle = handle_new(provider);
    return handle_deliver(
        handle, handle ? link_to(handle, name, bridge, error) : fail_no_memory(error), sandbox);
}
