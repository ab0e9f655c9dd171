/* One E2B sandbox: what E2B has said of it, where its ports are, and why it cannot be reached. */
#include "host/sandbox/e2b/e2b.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/sandbox/e2b/launch.h"
#include "host/sandbox/timing.h"
#include "protocol/wire.h"

#define ID_LEN_MAX       63
#define PROBE_TIMEOUT_MS (10 * SECOND_MS)
/* E2B acts on a deadline a little late, and our clocks differ a little. */
#define EXPIRY_EARLY_MS SECOND_MS
#define EXPIRY_LATE_MS  MINUTE_MS

const char *e2b_domain(const gw_sandbox *sandbox)
{
    return text_or(sandbox->saved.domain, sandbox->provider->domain);
}

const char *e2b_gateway(const gw_sandbox *sandbox)
{
    return text_or(sandbox->provider->sandbox_url, sandbox->saved.sandbox_url);
}

uint64_t e2b_lease(const gw_sandbox *sandbox)
{
    return min_u64(sandbox->saved.lifetime_ms, GW_LEASE_MS);
}

/* ---- Taking in answers ---- */

gw_code e2b_note_id(gw_sandbox *sandbox, const char *id, gw_error *error)
{
    char account[ACCOUNT_LEN + 1];
    if (!text_is_made_of(id, TEXT_LOWER TEXT_DIGITS) || strlen(id) > ID_LEN_MAX)
        return fail(
            error, GW_ERR_INVALID,
            "\"%.80s\" is not an E2B sandbox id, which has only lowercase letters and digits",
            text_or(id, ""));
    provider_account(sandbox->provider, account);
    if (!text_set(&sandbox->saved.id, id) || !text_set(&sandbox->saved.account, account))
        return fail_no_memory(error);
    return GW_OK;
}

/* Only the two lists are kept, since the other settings can hold secrets. */
gw_code e2b_note_network(gw_sandbox *sandbox, struct json network, gw_error *error)
{
    struct buf rules = {0};
    json_open_object(&rules, NULL);
    json_put_value(&rules, "allowOut", json_get(network, "allowOut"));
    json_put_value(&rules, "denyOut", json_get(network, "denyOut"));
    json_close_object(&rules);
    bool noted = !rules.failed && text_set(&sandbox->saved.network, rules.data);
    buf_free(&rules);
    return noted ? GW_OK : fail_no_memory(error);
}

/* A paused sandbox's end is when it was paused. It keeps a deadline only if that was the cause. */
static void note_end(gw_sandbox *sandbox, uint64_t end)
{
    uint64_t *deadline = &sandbox->saved.deadline_ms;
    if (sandbox->state == STATE_RUNNING)
        *deadline = end;
    else if (end + EXPIRY_EARLY_MS < *deadline || end > *deadline + EXPIRY_LATE_MS)
        *deadline = 0;
}

gw_code e2b_note_info(gw_sandbox *sandbox, const struct request *request, struct json info,
                      gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    struct json state = json_get(info, "state"), lifecycle = json_get(info, "lifecycle");
    if (!json_text(state))
        return fail(error, GW_ERR_PROVIDER, "%s does not answer as E2B does; check E2B_API_URL",
                    sandbox->provider->api_url);

    uint64_t deadline = saved->deadline_ms;
    sandbox->state = json_is(state, "paused") ? STATE_PAUSED : STATE_RUNNING;
    note_end(sandbox, api_time(request, json_get(info, "endAt")));
    sandbox->memory_mib = json_u64_or(json_get(info, "memoryMB"), 0);
    if (json_is_set(lifecycle)) {
        saved->pauses_on_expiry = json_is(json_get(lifecycle, "onTimeout"), "pause");
        saved->auto_resume = json_is_true(json_get(lifecycle, "autoResume"));
    }
    gw_code code = GW_OK;
    if (json_is_set(json_get(info, "network")))
        code = e2b_note_network(sandbox, json_get(info, "network"), error);
    if (saved->ready && deadline != saved->deadline_ms)
        (void)handle_save(sandbox, NULL); /* E2B has the truth; this only sharpens later errors */
    return code;
}

static bool is_same_account(const gw_sandbox *sandbox)
{
    char account[ACCOUNT_LEN + 1];
    provider_account(sandbox->provider, account);
    return strcmp(account, text_or(sandbox->saved.account, "")) == 0;
}

void e2b_note_gone(gw_sandbox *sandbox)
{
    const struct saved *saved = &sandbox->saved;
    if (!is_same_account(sandbox))
        sandbox->state = STATE_UNSEEN;
    else if (saved->pauses_on_expiry || !saved->deadline_ms ||
             calendar_now() + EXPIRY_EARLY_MS < saved->deadline_ms)
        sandbox->state = STATE_KILLED;
    else
        sandbox->state = STATE_EXPIRED;
}

/* These go into headers and URLs. */
static const char *word_in(struct json object, const char *key)
{
    const char *text = json_text(json_get(object, key));
    return text_is_word(text) ? text : NULL;
}

gw_code e2b_note_access(gw_sandbox *sandbox, struct json access, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    const char *domain = word_in(access, "domain");
    if (e2b_note_id(sandbox, word_in(access, "sandboxID"), NULL))
        return fail(error, GW_ERR_PROVIDER, "%s named no sandbox in its answer; check E2B_API_URL",
                    sandbox->provider->api_url);
    if (!text_is_made_of(domain, DOMAIN_CHARS))
        domain = sandbox->provider->domain;
    if (!text_set(&saved->domain, domain) ||
        !text_set(&saved->sandbox_url, sandbox->provider->sandbox_url) ||
        !text_set(&saved->envd_token, word_in(access, "envdAccessToken")) ||
        !text_set(&saved->envd_version, word_in(access, "envdVersion")) ||
        !text_set(&saved->traffic_token, word_in(access, "trafficAccessToken")))
        return fail_no_memory(error);
    sandbox->state = STATE_RUNNING;
    return handle_save(sandbox, error);
}

/* ---- Asking ---- */

gw_code e2b_refresh(gw_sandbox *sandbox, gw_error *error)
{
    struct request request = {0};
    if (!sandbox->saved.id)
        return GW_OK;
    gw_code code = api_call(&request, sandbox->provider, error, "/sandboxes/%s", sandbox->saved.id);
    if (!code) {
        code = e2b_note_info(sandbox, &request, request.json, error);
    } else if (request.status == 404) {
        e2b_note_gone(sandbox);
        code = GW_OK;
    }
    request_end(&request);
    return code;
}

gw_code e2b_check_running(const gw_sandbox *sandbox, gw_error *error)
{
    const char *name = sandbox->saved.name;
    switch (sandbox->state) {
    case STATE_PAUSED:
        return fail(error, GW_ERR_PAUSED, "sandbox %s %s; `gangway resume %s` wakes it", name,
                    sandbox->saved.deadline_ms ? "was paused when its lifetime ran out"
                                               : "is paused",
                    name);
    case STATE_EXPIRED:
        return fail(
            error, GW_ERR_GONE,
            "sandbox %s has expired, and its files are gone; `gangway destroy %s` frees the "
            "name",
            name, name);
    case STATE_KILLED:
        return fail(error, GW_ERR_GONE,
                    "sandbox %s was killed, and its files are gone; `gangway destroy %s` frees the "
                    "name",
                    name, name);
    case STATE_UNSEEN:
        return fail(error, GW_ERR_GONE,
                    "E2B shows no sandbox %s to this key in this region, but it was made with "
                    "other settings; go back to that E2B_API_KEY and E2B_DOMAIN, or drop the name "
                    "with `gangway destroy --forget %s`",
                    name, name);
    default:
        return GW_OK;
    }
}

gw_code e2b_require_running(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = e2b_refresh(sandbox, error);
    return code ? code : e2b_check_running(sandbox, error);
}

void e2b_ask_for_time(struct request *request, char body[TIMEOUT_BODY_MAX], uint64_t ms)
{
    uint64_t seconds = max_u64(whole_seconds(min_u64(ms, LIFETIME_MAX_MS)), 1);
    request->method = "POST";
    request->body = body;
    request->body_len =
        (size_t)snprintf(body, TIMEOUT_BODY_MAX, "{\"timeout\":%" PRIu64 "}", seconds);
}

gw_code e2b_connect(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    struct request request = {0};
    char body[TIMEOUT_BODY_MAX];
    e2b_ask_for_time(&request, body, ms);
    gw_code code =
        api_call(&request, sandbox->provider, error, "/v2/sandboxes/%s/connect", sandbox->saved.id);
    if (!code) {
        code = e2b_note_access(sandbox, request.json, error);
    } else if (request.status == 404) {
        e2b_note_gone(sandbox);
        code = e2b_check_running(sandbox, error);
    }
    request_end(&request);
    return code;
}

/* ---- Reaching it ---- */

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
    texts_free(&sandbox->headers);
    if (!text_printf(&sandbox->host_url, "%ss://%u-%s.%s%s", scheme, port, saved->id,
                     e2b_domain(sandbox), path) ||
        (saved->traffic_token &&
         !texts_add(&sandbox->headers, "e2b-traffic-access-token: %s", saved->traffic_token)))
        return false;
    if (!gateway || !text_starts(gateway, "http"))
        return text_set(&sandbox->url, sandbox->host_url);
    return text_printf(&sandbox->url, "%s%s%s", scheme, gateway + strlen("http"), path) &&
           texts_add(&sandbox->headers, "E2b-Sandbox-Id: %s", saved->id) &&
           texts_add(&sandbox->headers, "E2b-Sandbox-Port: %u", port);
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
    return sandbox->saved.auto_resume ? e2b_require_running(sandbox, error) : GW_OK;
}

/* Only the edge proxy's word that the port is closed counts: any other failure proves nothing. */
static gw_code probe_bridge(gw_sandbox *sandbox, gw_error *error)
{
    struct request request = {.timeout_ms = PROBE_TIMEOUT_MS};
    if (!write_address(sandbox, sandbox->saved.ports[0], "http", "/health"))
        return fail_no_memory(error);
    for (const char *const *header = texts_view(sandbox->headers); *header; header++)
        request_header(&request, "%s", *header);
    gw_code code = request_start(&request, sandbox->provider->loop, sandbox->url, error);
    if (!code)
        code = request_wait(&request, error);
    if (request.status == 502 && json_is(json_get(request.json, "message"), EDGE_PORT_CLOSED))
        sandbox->state = STATE_BRIDGE_DOWN;
    request_end(&request);
    return code == GW_ERR_UNREACHABLE ? GW_OK : code;
}

static gw_code e2b_inspect(gw_sandbox *sandbox, gw_error *error)
{
    const struct saved *saved = &sandbox->saved;
    gw_code code = e2b_refresh(sandbox, error);
    bool in_doubt = sandbox->state == STATE_RUNNING && saved->ready && !handle_is_linked(sandbox);
    return !code && in_doubt && saved->domain ? probe_bridge(sandbox, error) : code;
}

const struct kind_ops e2b_ops = {
    .isolated = true,
    .plan = e2b_plan,
    .create = e2b_create,
    .locate = e2b_locate,
    .refresh = e2b_inspect,
    .approach = e2b_approach,
    .attend = watch_start,
    .revive = launch_or_join,
    .stop_bridge = launch_undo,
    .destroy = e2b_destroy,
};
