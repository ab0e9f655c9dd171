#include "host/sandbox/e2b/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/core/timing.h"

#define DENY_ALL   "[\"0.0.0.0/0\"]"
#define ID_LEN_MAX 63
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

uint64_t e2b_first_term(const gw_sandbox *sandbox, const gw_sandbox_options *options)
{
    return options->flags & GW_SANDBOX_TEMPORARY ? e2b_lease(sandbox) : sandbox->saved.lifetime_ms;
}

bool e2b_is_our_key(struct json key)
{
    return json_is(key, META_MARK) || text_starts(json_text_or(key, ""), META_MARK ".");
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
    queue_account(sandbox->provider, account);
    if (!text_set(&sandbox->saved.id, id) || !text_set(&sandbox->saved.account, account))
        return fail_no_memory(error);
    return GW_OK;
}

/* Only the two lists are kept, since the other settings can hold secrets. */
gw_code e2b_note_network(gw_sandbox *sandbox, struct json network, struct json internet,
                         gw_error *error)
{
    struct buf rules = {0};
    json_open_object(&rules, NULL);
    json_put_value(&rules, "allowOut", json_get(network, "allowOut"));
    if (json_is_set(internet) && !json_is_true(internet))
        json_put_source(&rules, "denyOut", DENY_ALL, strlen(DENY_ALL));
    else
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

gw_code e2b_note_info(gw_sandbox *sandbox, const struct e2b_request *request, struct json info,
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
    sandbox->elsewhere = !json_is(json_get(json_get(info, "metadata"), META_TAG), saved->tag);

    struct json network = json_get(info, "network");
    struct json internet = json_get(info, "allowInternetAccess");
    gw_code code = GW_OK;
    if (json_is_set(network) || json_is_set(internet))
        code = e2b_note_network(sandbox, network, internet, error);
    if (saved->ready && deadline != saved->deadline_ms)
        (void)handle_save(sandbox, NULL); /* E2B has the truth; this only sharpens later errors */
    return code;
}

static bool is_same_account(const gw_sandbox *sandbox)
{
    char account[ACCOUNT_LEN + 1];
    queue_account(sandbox->provider, account);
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
    struct e2b_request request = {0};
    if (!sandbox->saved.id)
        return GW_OK;
    gw_code code = api_call(&request, sandbox->provider, error, "/sandboxes/%s", sandbox->saved.id);
    if (!code) {
        code = e2b_note_info(sandbox, &request, request.json, error);
    } else if (request.status == 404) {
        e2b_note_gone(sandbox);
        code = GW_OK;
    }
    e2b_request_end(&request);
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
                    "with gw_sandbox_forget()",
                    name);
    default:
        return GW_OK;
    }
}

gw_code e2b_require_running(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = e2b_refresh(sandbox, error);
    return code ? code : e2b_check_running(sandbox, error);
}

void e2b_ask_for_time(struct e2b_request *request, char body[TIMEOUT_BODY_MAX], uint64_t ms)
{
    uint64_t seconds = max_u64(whole_seconds(min_u64(ms, LIFETIME_MAX_MS)), 1);
    request->method = "POST";
    request->body = body;
    request->body_len =
        (size_t)snprintf(body, TIMEOUT_BODY_MAX, "{\"timeout\":%" PRIu64 "}", seconds);
}

gw_code e2b_connect(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    struct e2b_request request = {.cap = SANDBOX_CAP, .queue_ms = sandbox->provider->queue_ms};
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
    e2b_request_end(&request);
    return code;
}

/* Most calls answer 404 or 409 for a sandbox that is not running, without saying why it is not. */
gw_code e2b_act(gw_sandbox *sandbox, struct e2b_request *request, const char *action,
                gw_error *error)
{
    gw_code code =
        api_call(request, sandbox->provider, error, "/sandboxes/%s/%s", sandbox->saved.id, action);
    gw_error trouble;
    if (code != GW_ERR_NOT_FOUND && code != GW_ERR_CONFLICT)
        return code;
    if (e2b_refresh(sandbox, &trouble))
        return trouble.code == GW_ERR_CANCELLED ? fail_as(error, &trouble) : code;
    gw_code stopped = e2b_check_running(sandbox, error);
    return stopped ? stopped : code;
}
