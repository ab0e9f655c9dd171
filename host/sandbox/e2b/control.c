/* What only an E2B sandbox can do: pause, resume, live longer, be saved, and obey a policy. */
#include <string.h>

#include "host/sandbox/e2b/e2b.h"
#include "host/sandbox/network.h"
#include "host/sandbox/timing.h"

#define SHORTEST_PLAN_MS   (60 * MINUTE_MS)
#define SHORTFALL_MS       (10 * SECOND_MS)
#define SETTINGS_DEPTH_MAX 64

static gw_code check_e2b(const gw_sandbox *sandbox, const char *ability, gw_error *error)
{
    if (sandbox->saved.kind == GW_SANDBOX_E2B)
        return handle_check_usable(sandbox, error);
    return fail(error, GW_ERR_UNSUPPORTED, "%s is a %s sandbox, and only one on E2B can %s",
                sandbox->saved.name, kind_name(sandbox->saved.kind), ability);
}

/* Most calls answer 404 or 409 for a sandbox that is not running, without saying why it is not. */
static gw_code act(gw_sandbox *sandbox, struct request *request, const char *action,
                   gw_error *error)
{
    gw_code code =
        api_call(request, sandbox->provider, error, "/sandboxes/%s/%s", sandbox->saved.id, action);
    if ((code != GW_ERR_NOT_FOUND && code != GW_ERR_CONFLICT) || e2b_refresh(sandbox, NULL))
        return code;
    gw_code stopped = e2b_check_running(sandbox, error);
    return stopped ? stopped : code;
}

/* ---- Pausing ---- */

gw_code gw_sandbox_pause(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = check_e2b(sandbox, "pause", error);
    if (code)
        return code;
    if (sandbox->saved.adopted)
        return fail(error, GW_ERR_FORBIDDEN,
                    "sandbox %s is adopted, so pausing it is left to whoever made it",
                    sandbox->saved.name);

    struct request request = {.method = "POST", .body = "{}", .body_len = 2};
    sandbox->pausing = true;
    code = act(sandbox, &request, "pause", error);
    sandbox->pausing = false;
    request_end(&request);
    if (code && code != GW_ERR_PAUSED)
        return code;

    gw_error why;
    sandbox->state = STATE_PAUSED;
    sandbox->saved.deadline_ms = 0;
    if (sandbox->client && e2b_check_running(sandbox, &why))
        client_fail(sandbox->client, &why);
    return handle_save(sandbox, error);
}

/* Without a timeout E2B would give it five minutes. It refuses one that is beyond the plan. */
static gw_code wake(gw_sandbox *sandbox, gw_error *error)
{
    uint64_t term = sandbox->temporary ? e2b_lease(sandbox) : sandbox->saved.lifetime_ms;
    gw_code code = e2b_connect(sandbox, term, error);
    if (code == GW_ERR_INVALID && term > SHORTEST_PLAN_MS)
        code = e2b_connect(sandbox, SHORTEST_PLAN_MS, error);
    if (!code)
        code = e2b_refresh(sandbox, error);
    watch_prompt(sandbox);
    return code;
}

gw_code gw_sandbox_resume(gw_sandbox *sandbox, gw_error *error)
{
    gw_client *client;
    gw_code code = handle_check_usable(sandbox, error);
    if (!code && sandbox->saved.kind == GW_SANDBOX_E2B)
        code = wake(sandbox, error);
    return code ? code : gw_sandbox_client(sandbox, &client, error);
}

/* ---- Living longer ---- */

static gw_code extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    gw_code code = e2b_require_running(sandbox, error);
    uint64_t wanted = calendar_now() + min_u64(ms, LIFETIME_MAX_MS);
    if (code || wanted <= sandbox->saved.deadline_ms)
        return code;

    struct request request = {0};
    char body[TIMEOUT_BODY_MAX];
    e2b_ask_for_time(&request, body, ms);
    code = act(sandbox, &request, "timeout", error);
    request_end(&request);
    if (code || (code = e2b_require_running(sandbox, error)))
        return code;
    if (sandbox->saved.deadline_ms + SHORTFALL_MS < wanted)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "the team's E2B plan does not let sandbox %s run that long; a pause and a resume "
                 "start the count again",
                 sandbox->saved.name);
    return GW_OK;
}

gw_code gw_sandbox_extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    gw_code code = check_e2b(sandbox, "expire", error);
    if (code)
        return code;
    /* A renewal that the watch sent meanwhile would shorten what this asks for. */
    bool idle = sandbox->idle;
    sandbox->idle = true;
    if (!(code = watch_settle(sandbox, error)))
        code = extend(sandbox, ms, error);
    gw_sandbox_keep_alive(sandbox, !idle);
    return code;
}

void gw_sandbox_keep_alive(gw_sandbox *sandbox, bool on)
{
    bool resumed = on && sandbox->idle;
    sandbox->idle = !on;
    if (resumed)
        watch_prompt(sandbox);
}

gw_code gw_sandbox_keep(gw_sandbox *sandbox, gw_error *error)
{
    bool leased = sandbox->temporary && sandbox->saved.kind == GW_SANDBOX_E2B;
    sandbox->temporary = false;
    return leased ? gw_sandbox_extend(sandbox, sandbox->saved.lifetime_ms, error) : GW_OK;
}

/* ---- Snapshots ---- */

gw_code gw_sandbox_snapshot(gw_sandbox *sandbox, const char *name, const char **id, gw_error *error)
{
    *id = NULL;
    gw_code code = check_e2b(sandbox, "be saved as a snapshot", error);
    if (code)
        return code;

    struct buf body = {0};
    json_open_object(&body, NULL);
    json_put_text(&body, "name", name);
    json_close_object(&body);
    struct request request = {
        .method = "POST", .body = body.data, .body_len = body.len, .once = true};
    code = body.failed ? fail_no_memory(error) : act(sandbox, &request, "snapshots", error);

    const char *given = json_text(json_get(request.json, "snapshotID"));
    if (!code && !text_is_word(given))
        code = fail(error, GW_ERR_PROVIDER, "E2B took the snapshot, but gave it no id");
    if (!code && !text_set(&sandbox->snapshot_id, given))
        code = fail_no_memory(error);
    if (!code)
        *id = sandbox->snapshot_id;
    request_end(&request);
    buf_free(&body);
    return code;
}

/* ---- The network ---- */

static struct json parse_saved(struct json_doc *doc, const char *text)
{
    text = text_or(text, "{}");
    return json_parse(doc, text, strlen(text), SETTINGS_DEPTH_MAX);
}

/* A new policy clears every egress setting that it leaves out. If the sandbox was made elsewhere,
 * only E2B knows them. */
static gw_code put_kept_settings(struct buf *body, gw_sandbox *sandbox, gw_error *error)
{
    static const char *const kept[] = {"rules", "dnsServers", "egressProxy"};
    struct request request = {0};
    struct json_doc doc = {0};
    struct json settings = parse_saved(&doc, sandbox->saved.network_extras);
    gw_code code = GW_OK;
    if (!sandbox->saved.network_extras) {
        code = api_call(&request, sandbox->provider, error, "/sandboxes/%s", sandbox->saved.id);
        settings = json_get(request.json, "network");
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (json_is_set(json_get(settings, kept[i])))
            json_put_value(body, kept[i], json_get(settings, kept[i]));
    request_end(&request);
    json_doc_free(&doc);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code; /* the next request will explain that */
}

static gw_code send_policy(gw_sandbox *sandbox, const struct buf *body, gw_error *error)
{
    struct request request = {.method = "PUT", .body = body->data, .body_len = body->len};
    struct json_doc doc = {0};
    gw_code code = body->failed ? fail_no_memory(error) : act(sandbox, &request, "network", error);
    if (!code)
        code = e2b_note_network(sandbox, parse_saved(&doc, body->data), error);
    request_end(&request);
    json_doc_free(&doc);
    return code ? code : handle_save(sandbox, error);
}

gw_code gw_sandbox_set_network(gw_sandbox *sandbox, const gw_network_policy *policy,
                               gw_error *error)
{
    gw_code code = check_e2b(sandbox, "have a network policy", error);
    if (code)
        return code;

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

bool gw_sandbox_may_reach(const gw_sandbox *sandbox, const char *host)
{
    struct json_doc doc = {0};
    bool permitted = network_permits(parse_saved(&doc, sandbox->saved.network), host);
    json_doc_free(&doc);
    return permitted;
}
