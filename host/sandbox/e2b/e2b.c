#include "host/sandbox/e2b/e2b.h"

#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/control.h"
#include "host/sandbox/e2b/create.h"
#include "host/sandbox/e2b/find.h"
#include "host/sandbox/e2b/launch.h"
#include "host/sandbox/e2b/monitor.h"
#include "host/sandbox/e2b/snapshot.h"
#include "protocol/wire/wire.h"

#define PROBE_TIMEOUT_MS (10 * SECOND_MS)

/* Only a connect gives the tokens. Asking it for the time that is left changes nothing. */
static gw_code fetch_access(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = e2b_require_running(sandbox, error);
    if (code)
        return code;
    uint64_t left = excess(sandbox->saved.deadline_ms, calendar_now() + 2 * SECOND_MS);
    return e2b_connect(sandbox, left, error);
}

static bool write_address(gw_sandbox *sandbox, uint16_t port, const char *scheme, const char *path)
{
    const struct saved *saved = &sandbox->saved;
    const char *gateway = e2b_gateway(sandbox);
    string_list_free(&sandbox->headers);
    if (!text_printf(&sandbox->host_url, "%ss://%u-%s.%s%s", scheme, port, saved->id,
                     e2b_domain(sandbox), path) ||
        (saved->traffic_token &&
         !string_list_printf(&sandbox->headers, "e2b-traffic-access-token: %s",
                             saved->traffic_token)))
        return false;
    if (!gateway || !text_starts(gateway, "http"))
        return text_set(&sandbox->url, sandbox->host_url);
    return text_printf(&sandbox->url, "%s%s%s", scheme, gateway + strlen("http"), path) &&
           string_list_printf(&sandbox->headers, "E2b-Sandbox-Id: %s", saved->id) &&
           string_list_printf(&sandbox->headers, "E2b-Sandbox-Port: %u", port);
}

static gw_code e2b_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error)
{
    gw_code code = sandbox->saved.domain ? GW_OK : fetch_access(sandbox, error);
    if (code)
        return code;
    bool written = port ? write_address(sandbox, port, "http", "")
                        : write_address(sandbox, sandbox->saved.ports[0], "ws", WIRE_PATH);
    return written ? GW_OK : fail_no_memory(error);
}

/* Where traffic would wake it, only the control plane can safely be asked whether it is paused. */
static gw_code e2b_approach(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = sandbox->saved.auto_resume ? e2b_require_running(sandbox, error) : GW_OK;
    return code == GW_ERR_PAUSED && monitor_would_wake(sandbox) ? GW_OK : code;
}

/* Only the edge proxy's word that the port is closed counts: any other failure proves nothing. */
static gw_code probe_bridge(gw_sandbox *sandbox, gw_error *error)
{
    struct e2b_request request = {.timeout_ms = PROBE_TIMEOUT_MS};
    if (!write_address(sandbox, sandbox->saved.ports[0], "http", "/health"))
        return fail_no_memory(error);
    for (const char *const *header = string_list_items(&sandbox->headers); *header; header++)
        e2b_request_header(&request, "%s", *header);
    if (sandbox->saved.token)
        e2b_request_header(&request, "Authorization: Bearer %s", sandbox->saved.token);
    gw_code code = e2b_request_start(&request, sandbox->provider->loop, sandbox->url, error);
    if (!code)
        code = e2b_request_wait(&request, error);
    if (request.status == 502 && json_is(json_get(request.json, "message"), EDGE_PORT_CLOSED))
        sandbox->state = STATE_BRIDGE_DOWN;
    sandbox->probed_pid = json_u64_or(json_get(request.json, "pid"), 0);
    e2b_request_end(&request);
    return code == GW_ERR_UNREACHABLE ? GW_OK : code;
}

static gw_code e2b_inspect(gw_sandbox *sandbox, gw_error *error)
{
    const struct saved *saved = &sandbox->saved;
    gw_code code = e2b_refresh(sandbox, error);
    bool in_doubt = sandbox->state == STATE_RUNNING && saved->ready && !handle_is_linked(sandbox);
    return !code && in_doubt && saved->domain ? probe_bridge(sandbox, error) : code;
}

static bool e2b_is_complete(const struct saved *saved)
{
    return saved->port_count > 0 && (saved->id || !saved->ready);
}

static void e2b_describe(const gw_sandbox *sandbox, struct buf *out)
{
    const struct saved *saved = &sandbox->saved;
    json_put_text(out, "id", saved->id);
    json_put_text(out, "template", saved->template_name);
    json_put_bool(out, "adopted", saved->adopted);
    if (saved->domain)
        json_put_bool(out, "public", !saved->traffic_token);
    if (sandbox->info.deadline_ms)
        json_put_u64(out, "deadline_ms", sandbox->info.deadline_ms);
    json_put_u64(out, "lifetime_ms", saved->lifetime_ms);
    json_put_text(out, "on_expiry", saved->pauses_on_expiry ? "pause" : "kill");
}

gw_code gw_sandbox_adopt(gw_provider *provider, const char *name, const char *id,
                         uint16_t bridge_port, gw_sandbox **sandbox, gw_error *error)
{
    gw_sandbox *handle = handle_new(provider);
    if (!handle)
        return handle_deliver(NULL, fail_no_memory(error), sandbox);
    handle->kind = &e2b_kind;
    return handle_deliver(handle, e2b_adopt(handle, name, id, bridge_port, error), sandbox);
}

static bool e2b_is_isolated(const gw_sandbox *sandbox)
{
    (void)sandbox;
    return true;
}

const struct sandbox_kind e2b_kind = {
    .id = GW_SANDBOX_E2B,
    .name = "e2b",
    .has_walls = true,
    .is_isolated = e2b_is_isolated,
    .is_complete = e2b_is_complete,
    .locate = e2b_locate,
    .refresh = e2b_inspect,
    .plan = e2b_plan,
    .create = e2b_create,
    .destroy = e2b_destroy,
    .find = e2b_find,
    .list = e2b_list,
    .describe = e2b_describe,
    .measure = e2b_measure,
    .approach = e2b_approach,
    .attend = monitor_start,
    .detach = monitor_stop,
    .revive = launch_or_join,
    .stop_bridge = launch_undo,
    .replace_bridge = launch_in_place,
    .pause = e2b_pause,
    .wake = e2b_wake,
    .extend = e2b_extend,
    .keep_alive = monitor_prompt,
    .set_network = e2b_set_network,
    .snapshot = e2b_snapshot,
};
