#include "host/sandbox/e2b/control.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/monitor.h"
#include "host/sandbox/network.h"

#define SHORTFALL_MS   (10 * SECOND_MS)
#define METRICS_SPAN_S 120

/* ---- Pausing ---- */

gw_code e2b_pause(gw_sandbox *sandbox, gw_error *error)
{
    if (sandbox->saved.adopted)
        return fail(error, GW_ERR_FORBIDDEN,
                    "sandbox %s is adopted, so pausing it is left to whoever made it",
                    sandbox->saved.name);

    struct e2b_request request = {.method = "POST", .body = "{}", .body_len = 2};
    sandbox->pausing = true;
    gw_code code = e2b_act(sandbox, &request, "pause", error);
    sandbox->pausing = false;
    e2b_request_end(&request);
    if (code && code != GW_ERR_PAUSED)
        return code;

    gw_error why;
    queue_note_room(sandbox->provider);
    sandbox->state = STATE_PAUSED;
    sandbox->saved.deadline_ms = 0;
    if (sandbox->client && e2b_check_running(sandbox, &why))
        client_fail(sandbox->client, &why);
    return handle_save(sandbox, error);
}

/* Without a timeout E2B would give it five minutes. It refuses one that is beyond the plan. */
gw_code e2b_wake(gw_sandbox *sandbox, gw_error *error)
{
    uint64_t term = sandbox->temporary ? e2b_lease(sandbox) : sandbox->saved.lifetime_ms;
    gw_code code = e2b_connect(sandbox, term, error);
    if (code == GW_ERR_INVALID && term > SHORTEST_PLAN_MS)
        code = e2b_connect(sandbox, SHORTEST_PLAN_MS, error);
    if (!code)
        code = e2b_refresh(sandbox, error);
    monitor_prompt(sandbox);
    return code;
}

/* ---- Living longer ---- */

static gw_code extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    gw_code code = e2b_require_running(sandbox, error);
    uint64_t wanted = calendar_now() + min_u64(ms, LIFETIME_MAX_MS);
    if (code || wanted <= sandbox->saved.deadline_ms)
        return code;

    struct e2b_request request = {0};
    char body[TIMEOUT_BODY_MAX];
    e2b_ask_for_time(&request, body, ms);
    code = e2b_act(sandbox, &request, "timeout", error);
    e2b_request_end(&request);
    if (code || (code = e2b_require_running(sandbox, error)))
        return code;
    if (sandbox->saved.deadline_ms + SHORTFALL_MS < wanted)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "the team's E2B plan does not let sandbox %s run that long; a pause and a resume "
                 "start the count again",
                 sandbox->saved.name);
    return GW_OK;
}

gw_code e2b_extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    /* A renewal that the monitor sent meanwhile would shorten what this asks for. */
    bool idle = sandbox->idle;
    sandbox->idle = true;
    gw_code code = monitor_settle(sandbox, error);
    if (!code)
        code = extend(sandbox, ms, error);
    gw_sandbox_keep_alive(sandbox, !idle);
    return code;
}

/* ---- Measuring ---- */

static void note_sample(gw_metrics *metrics, struct json sample)
{
    uint64_t time_ms = json_u64_or(json_get(sample, "timestampUnix"), 0) * SECOND_MS;
    if (time_ms <= metrics->time_ms)
        return;
    *metrics = (gw_metrics){
        .time_ms = time_ms,
        .cpus = json_u64_or(json_get(sample, "cpuCount"), 0),
        .cpu_percent = json_double_or(json_get(sample, "cpuUsedPct"), 0),
        .memory_used = json_u64_or(json_get(sample, "memUsed"), 0),
        .memory_total = json_u64_or(json_get(sample, "memTotal"), 0),
        .disk_used = json_u64_or(json_get(sample, "diskUsed"), 0),
        .disk_total = json_u64_or(json_get(sample, "diskTotal"), 0),
    };
}

/* Over a longer span E2B would merge its samples. */
gw_code e2b_measure(gw_sandbox *sandbox, gw_error *error)
{
    struct e2b_request request = {0};
    char action[48];
    (void)snprintf(action, sizeof action, "metrics?start=%" PRIu64,
                   excess(calendar_now() / SECOND_MS, METRICS_SPAN_S));
    gw_code code = e2b_act(sandbox, &request, action, error);
    sandbox->metrics = (gw_metrics){0};
    JSON_EACH (sample, request.json)
        note_sample(&sandbox->metrics, sample);
    e2b_request_end(&request);
    if (code || sandbox->metrics.time_ms)
        return code;
    return fail(error, GW_ERR_NOT_FOUND,
                "E2B has no recent measurement of sandbox %s; it takes one every few seconds while "
                "the sandbox runs",
                sandbox->saved.name);
}

/* ---- The network ---- */

static bool has_same(struct json left, struct json right, const char *key)
{
    const char *text = json_text_or(json_get(left, key), "");
    return strcmp(text, json_text_or(json_get(right, key), "")) == 0;
}

/* E2B never tells a proxy's password, so only the machine that set one can repeat it. */
static gw_code put_proxy(struct buf *body, const gw_sandbox *sandbox, struct json ours,
                         struct json theirs, gw_error *error)
{
    if (!json_is_set(theirs))
        theirs = ours;
    bool is_ours = has_same(ours, theirs, "address") && has_same(ours, theirs, "username");
    if (!is_ours && *json_text_or(json_get(theirs, "username"), ""))
        return fail(error, GW_ERR_CONFLICT,
                    "a new policy would erase the password of the egressProxy of sandbox %s, which "
                    "E2B does not tell; set the policy where that proxy was set",
                    sandbox->saved.name);
    if (json_is_set(theirs))
        json_put_value(body, "egressProxy", is_ours ? ours : theirs);
    return GW_OK;
}

/* A new policy clears every egress setting that it leaves out. */
static gw_code put_kept_settings(struct buf *body, gw_sandbox *sandbox, gw_error *error)
{
    static const char *const kept[] = {"rules", "dnsServers"};
    struct e2b_request request = {0};
    struct json_doc doc = {0};
    gw_code code = api_call(&request, sandbox->provider, error, "/sandboxes/%s", sandbox->saved.id);
    struct json ours = saved_parse(&doc, sandbox->saved.network_extras);
    struct json theirs = json_get(request.json, "network");
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        struct json setting =
            json_get(json_is_set(json_get(ours, kept[i])) ? ours : theirs, kept[i]);
        if (json_is_set(setting))
            json_put_value(body, kept[i], setting);
    }
    if (!code)
        code = put_proxy(body, sandbox, json_get(ours, "egressProxy"),
                         json_get(theirs, "egressProxy"), error);
    e2b_request_end(&request);
    json_doc_free(&doc);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code; /* the next request will explain that */
}

static gw_code send_policy(gw_sandbox *sandbox, const struct buf *body, gw_error *error)
{
    struct e2b_request request = {.method = "PUT", .body = body->data, .body_len = body->len};
    struct json_doc doc = {0};
    gw_code code =
        body->failed ? fail_no_memory(error) : e2b_act(sandbox, &request, "network", error);
    if (!code)
        code = e2b_note_network(sandbox, saved_parse(&doc, body->data), (struct json){0}, error);
    e2b_request_end(&request);
    json_doc_free(&doc);
    return code ? code : handle_save(sandbox, error);
}

gw_code e2b_set_network(gw_sandbox *sandbox, const gw_network_policy *policy, gw_error *error)
{
    gw_code code;
    struct buf body = {0};
    network_warn(policy, sandbox->provider->loop);
    json_open_object(&body, NULL);
    /* The lists say it all. Left out, an old `false` here would come back at the next resume. */
    json_put_bool(&body, "allow_internet_access", true);
    if (!(code = network_put(&body, policy, error)) &&
        !(code = put_kept_settings(&body, sandbox, error))) {
        json_close_object(&body);
        code = send_policy(sandbox, &body, error);
    }
    buf_free(&body);
    return code;
}
