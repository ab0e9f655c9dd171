/* A handle's life: connecting, destroying its sandbox, and closing it. */
#include "host/sandbox/handle.h"

#include <stdlib.h>

#include "host/core/timing.h"
#include "host/link/destination.h"

#define RANDOM_NAME_DIGITS 10

gw_sandbox *handle_new(gw_provider *provider)
{
    gw_sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (sandbox)
        sandbox->provider = provider;
    return sandbox;
}

gw_code handle_init(gw_sandbox *sandbox, const struct sandbox_kind *kind, const char *name,
                    gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    char tag[TAG_LEN + 1];
    gw_token token;
    gw_code code;
    if ((name && (code = store_check_name(name, error))) ||
        (code = random_hex(tag, TAG_LEN, error)) || (code = gw_token_new(&token, error)))
        return code;

    sandbox->kind = kind;
    saved->created_ms = calendar_now();
    bool named = name ? text_set(&saved->name, name)
                      : text_printf(&saved->name, "box-%.*s", RANDOM_NAME_DIGITS, tag);
    if (!named || !text_set(&saved->provider, kind->name) || !text_set(&saved->tag, tag) ||
        !text_set(&saved->token, token.secret))
        return fail_no_memory(error);
    return GW_OK;
}

gw_code handle_save(const gw_sandbox *sandbox, gw_error *error)
{
    return store_update(sandbox->provider->home, &sandbox->saved, error);
}

gw_code handle_deliver(gw_sandbox *sandbox, gw_code code, gw_sandbox **out)
{
    if (code)
        gw_sandbox_close(sandbox);
    *out = code ? NULL : sandbox;
    return code;
}

/* ---- Connecting ---- */

static gw_code aim(gw_sandbox *sandbox, struct route *route, gw_error *error)
{
    const struct sandbox_kind *kind = sandbox->kind;
    gw_code code = kind->route ? kind->route(sandbox, route, error) : GW_OK;
    if (code || (!route->command && (code = kind->locate(sandbox, 0, error))))
        return code;
    gw_client_options options = {
        .size = sizeof options,
        .url = sandbox->url,
        .token = sandbox->saved.token,
        .headers = string_list_items(&sandbox->headers),
        .user = sandbox,
        .give_up_ms = sandbox->provider->give_up_ms,
        .ping_ms = sandbox->provider->ping_ms,
        .flags = GW_CONNECT_ASYNC,
    };
    if (sandbox->client) {
        if (!(code = client_aim(sandbox->client, &options, route, error)))
            gw_client_retry(sandbox->client);
        return code;
    }
    code = client_connect(sandbox->provider->loop, &options, route, &sandbox->client, error);
    return code || !kind->attend ? code : kind->attend(sandbox, error);
}

static gw_code dial(gw_sandbox *sandbox, gw_error *error)
{
    const struct sandbox_kind *kind = sandbox->kind;
    gw_code code = kind->approach ? kind->approach(sandbox, error) : GW_OK;
    struct route route = {0};
    if (!code)
        code = aim(sandbox, &route, error);
    route_free(&route);
    if (code)
        return code;

    sandbox->dialling = true;
    code = gw_client_ready(sandbox->client, GW_FOREVER, error);
    sandbox->dialling = false;
    return code;
}

static gw_code note_link(gw_sandbox *sandbox, gw_error *error)
{
    sandbox->state = STATE_RUNNING;
    if (sandbox->saved.directory)
        return GW_OK;
    if (!text_set(&sandbox->saved.directory, gw_view_directory(gw_client_view(sandbox->client))))
        return fail_no_memory(error);
    return handle_save(sandbox, error);
}

gw_code handle_connect(gw_sandbox *sandbox, gw_error *error)
{
    const struct sandbox_kind *kind = sandbox->kind;
    gw_code code = dial(sandbox, error);
    bool shut_out = code == GW_ERR_BRIDGE_DOWN || code == GW_ERR_UNAUTHORIZED;
    if (shut_out && kind->revive && !sandbox->revived && !(code = kind->revive(sandbox, error)))
        code = dial(sandbox, error);
    sandbox->revived = false;
    return code ? code : note_link(sandbox, error);
}

gw_code handle_check_usable(const gw_sandbox *sandbox, gw_error *error)
{
    if (loop_admit(sandbox->provider->loop, NULL, error))
        return GW_ERR_INVALID;
    const char *name = sandbox->saved.name;
    if (sandbox->destroyed)
        return fail(error, GW_ERR_GONE, "sandbox %s has been destroyed", name);
    if (!sandbox->saved.ready)
        return fail(error, GW_ERR_CONFLICT,
                    "sandbox %s is still being created, or waits for its turn; if that was cut "
                    "short, `gangway destroy %s` clears it away",
                    name, name);
    return GW_OK;
}

gw_code handle_fail_bridge_down(const gw_sandbox *sandbox, gw_error *error)
{
    return fail(error, GW_ERR_BRIDGE_DOWN,
                "the bridge of sandbox %s is down, so the outcome is unknown; the next command "
                "launches it again",
                sandbox->saved.name);
}

void handle_tell_of_launch(const gw_sandbox *sandbox)
{
    if (sandbox->saved.directory && sandbox->state != STATE_BRIDGE_DOWN)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "the bridge of sandbox %s was down, and was launched again", sandbox->saved.name);
}

bool handle_is_linked(const gw_sandbox *sandbox)
{
    return sandbox->client && sandbox->client->mux.connected;
}

gw_code gw_sandbox_client(gw_sandbox *sandbox, gw_client **client, gw_error *error)
{
    gw_code code = handle_check_usable(sandbox, error);
    if (!code && !handle_is_linked(sandbox))
        code = handle_connect(sandbox, error);
    *client = code ? NULL : sandbox->client;
    return code;
}

gw_code gw_sandbox_view(gw_sandbox *sandbox, gw_view **view, gw_error *error)
{
    gw_client *client;
    gw_code code = gw_sandbox_client(sandbox, &client, error);
    *view = code ? NULL : gw_client_view(client);
    return code;
}

gw_code gw_sandbox_relaunch(gw_sandbox *sandbox, gw_error *error)
{
    if (loop_admit(sandbox->provider->loop, NULL, error))
        return GW_ERR_INVALID;
    const struct sandbox_kind *kind = sandbox->kind;
    gw_client *client;
    gw_code code;
    if (!kind->revive)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s is only a link to a bridge, which whoever runs it must launch",
                    sandbox->saved.name);
    if ((code = gw_sandbox_client(sandbox, &client, error)))
        return code;
    bool is_in_place = client->features & FEATURE_DURABLE_JOBS;
    if ((code = (is_in_place ? kind->replace_bridge : kind->stop_bridge)(sandbox, error)))
        return code;
    gw_error why;
    handle_fail_bridge_down(sandbox, &why);
    client_fail(client, &why);
    sandbox->state = STATE_BRIDGE_DOWN;
    code = is_in_place ? GW_OK : kind->revive(sandbox, error);
    return code ? code : handle_connect(sandbox, error);
}

gw_code gw_sandbox_endpoint(gw_sandbox *sandbox, uint16_t port, const gw_endpoint **endpoint,
                            gw_error *error)
{
    *endpoint = NULL;
    gw_code code = handle_check_usable(sandbox, error);
    if (code || (code = sandbox->kind->locate(sandbox, port, error)))
        return code;
    sandbox->endpoint = (gw_endpoint){
        .url = sandbox->url,
        .headers = string_list_items(&sandbox->headers),
        .host_url = text_or(sandbox->host_url, sandbox->url),
    };
    *endpoint = &sandbox->endpoint;
    return GW_OK;
}

/* ---- Ending ---- */

bool handle_is_owned(const gw_sandbox *sandbox)
{
    return sandbox->kind->destroy && !sandbox->saved.adopted;
}

static void detach(gw_sandbox *sandbox)
{
    if (sandbox->kind && sandbox->kind->detach)
        sandbox->kind->detach(sandbox);
}

static gw_code let_go(gw_sandbox *sandbox, gw_error *error)
{
    gw_error why;
    sandbox->destroyed = true;
    sandbox->temporary = false;
    detach(sandbox);
    if (sandbox->client && handle_check_usable(sandbox, &why))
        client_fail(sandbox->client, &why);
    return store_remove(sandbox->provider->home, &sandbox->saved, error);
}

gw_code gw_sandbox_forget(gw_sandbox *sandbox, gw_error *error)
{
    if (loop_admit(sandbox->provider->loop, NULL, error))
        return GW_ERR_INVALID;
    if (sandbox->kind->runs_in_store)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "the bridge of a %s sandbox lives in the folder that forgetting would "
                    "remove; destroy %s instead",
                    sandbox->kind->name, sandbox->saved.name);
    return let_go(sandbox, error);
}

gw_code gw_sandbox_destroy(gw_sandbox *sandbox, gw_error *error)
{
    if (loop_admit(sandbox->provider->loop, NULL, error))
        return GW_ERR_INVALID;
    if (sandbox->destroyed)
        return GW_OK;
    sandbox->temporary = false; /* whatever comes of it, closing need not try again */
    if (handle_is_owned(sandbox)) {
        gw_code code = sandbox->kind->destroy(sandbox, error);
        if (code)
            return code;
        sandbox->state = STATE_KILLED;
    }
    return let_go(sandbox, error);
}

void gw_sandbox_close(gw_sandbox *sandbox)
{
    gw_error error;
    if (!sandbox || (sandbox->provider && !loop_may_free(sandbox->provider->loop, sandbox->client)))
        return;
    if (sandbox->provider && sandbox->temporary && gw_sandbox_destroy(sandbox, &error))
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "sandbox %s may be left over, so try `gangway destroy %s`: %s",
                 sandbox->saved.name, sandbox->saved.name, error.message);
    detach(sandbox);
    gw_client_free(sandbox->client);
    saved_free(&sandbox->saved);
    string_list_free(&sandbox->headers);
    buf_free(&sandbox->info_json);
    free(sandbox->url);
    free(sandbox->host_url);
    free(sandbox->snapshot_id);
    free(sandbox);
}
