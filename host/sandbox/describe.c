/* Describing a sandbox. */
#include <string.h>

#include "host/sandbox/handle.h"
#include "host/sandbox/network.h"

static const char *state_name(const gw_sandbox *sandbox)
{
    static const char *const names[] = {
        [STATE_UNKNOWN] = "unknown",         [STATE_RUNNING] = "running", [STATE_PAUSED] = "paused",
        [STATE_BRIDGE_DOWN] = "bridge-down", [STATE_EXPIRED] = "expired", [STATE_KILLED] = "killed",
        [STATE_UNSEEN] = "unseen",
    };
    return !sandbox->saved.ready && sandbox->state < STATE_PAUSED ? "starting"
                                                                  : names[sandbox->state];
}

static void put_object(struct buf *out, const char *key, const char *source)
{
    source = text_or(source, "{}");
    json_put_source(out, key, source, strlen(source));
}

static void put_metrics(struct buf *out, const gw_metrics *metrics)
{
    json_open_object(out, "metrics");
    json_put_u64(out, "time_ms", metrics->time_ms);
    json_put_u64(out, "cpus", metrics->cpus);
    json_put_double(out, "cpu_percent", metrics->cpu_percent);
    json_put_u64(out, "memory_used", metrics->memory_used);
    json_put_u64(out, "memory_total", metrics->memory_total);
    json_put_u64(out, "disk_used", metrics->disk_used);
    json_put_u64(out, "disk_total", metrics->disk_total);
    json_close_object(out);
}

/* From the freshest source there is; 0 if there is none. */
static uint64_t bridge_pid(const gw_sandbox *sandbox)
{
    if (handle_is_linked(sandbox) && gw_client_bridge_pid(sandbox->client))
        return gw_client_bridge_pid(sandbox->client);
    return sandbox->probed_pid && sandbox->state == STATE_RUNNING ? sandbox->probed_pid
                                                                  : sandbox->saved.pid;
}

static void write_json(struct buf *out, const gw_sandbox *sandbox)
{
    const struct saved *saved = &sandbox->saved;
    buf_clear(out);
    json_open_object(out, NULL);
    json_put_text(out, "name", saved->name);
    json_put_text(out, "provider", sandbox->kind->name);
    json_put_text(out, "state", sandbox->info.state);
    json_put_bytes_text(out, "directory", saved->directory);
    saved_put_ports(saved, out);
    json_put_u64(out, "created_ms", saved->created_ms);
    put_object(out, "metadata", saved->metadata);
    if (bridge_pid(sandbox))
        json_put_u64(out, "pid", bridge_pid(sandbox));
    if (sandbox->kind->describe)
        sandbox->kind->describe(sandbox, out);
    if (sandbox->kind->set_network)
        put_object(out, "network", saved->network);
    if (sandbox->memory_mib)
        json_put_u64(out, "memory_mib", sandbox->memory_mib);
    if (sandbox->metrics.time_ms)
        put_metrics(out, &sandbox->metrics);
    json_close_object(out);
}

const gw_sandbox_info *gw_sandbox_describe(gw_sandbox *sandbox)
{
    const struct saved *saved = &sandbox->saved;
    bool has_deadline = sandbox->state < STATE_PAUSED;
    sandbox->info = (gw_sandbox_info){
        .name = saved->name,
        .state = state_name(sandbox),
        .id = text_or(saved->id, ""),
        .template_name = text_or(saved->template_name, ""),
        .directory = text_or(saved->directory, ""),
        .ports = saved->ports,
        .port_count = saved->port_count,
        .created_ms = saved->created_ms,
        .deadline_ms = has_deadline ? saved->deadline_ms : 0,
        .lifetime_ms = saved->lifetime_ms,
        .kind = sandbox->kind->id,
        .adopted = saved->adopted,
        .pauses_on_expiry = saved->pauses_on_expiry,
        .temporary = sandbox->temporary,
        .memory_mib = sandbox->memory_mib,
        .isolated = sandbox->kind->is_isolated && sandbox->kind->is_isolated(sandbox),
        .restricted = network_is_closed(saved->network),
        .has_policy = sandbox->kind->set_network != NULL,
        .owned = handle_is_owned(sandbox),
        .made_elsewhere = sandbox->elsewhere,
        .provider = sandbox->kind->name,
    };
    write_json(&sandbox->info_json, sandbox);
    sandbox->info.json = sandbox->info_json.failed ? "{}" : sandbox->info_json.data;
    return &sandbox->info;
}

gw_code gw_sandbox_refresh(gw_sandbox *sandbox, gw_error *error)
{
    return sandbox->destroyed ? GW_OK : sandbox->kind->refresh(sandbox, error);
}

bool gw_sandbox_may_reach(const gw_sandbox *sandbox, const char *host)
{
    struct json_doc doc = {0};
    bool permitted = network_permits(saved_parse(&doc, sandbox->saved.network), host);
    json_doc_free(&doc);
    return permitted;
}

const char *gw_sandbox_secret(const gw_sandbox *sandbox, size_t index)
{
    const struct saved *saved = &sandbox->saved;
    const char *const tokens[] = {saved->token, saved->envd_token, saved->traffic_token};
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        if (tokens[i] && index-- == 0)
            return tokens[i];
    if (index >= saved->headers.count)
        return NULL;
    const char *header = saved->headers.items[index], *value = header + strcspn(header, ":");
    return value + strspn(value, ": ");
}
