#include "host/sandbox/e2b/create.h"

#include <stdio.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/body.h"
#include "host/sandbox/e2b/find.h"
#include "host/sandbox/e2b/launch.h"
#include "host/sandbox/e2b/monitor.h"
#include "host/sandbox/network.h"
#include "protocol/base/encoding.h"

#define TEMPLATE_DEFAULT   "base"
#define FAILURES_MAX       4
#define KILL_TIMEOUT_MS    (20 * SECOND_MS)
#define IDEMPOTENCY_DIGITS 32

/* ---- Killing ---- */

/* GW_ERR_NOT_FOUND if it had gone already. */
static gw_code kill_by_id(gw_provider *provider, const char *id, gw_error *error)
{
    struct e2b_request request = {
        .method = "DELETE", .shielded = true, .timeout_ms = KILL_TIMEOUT_MS};
    gw_code code = api_call(&request, provider, error, "/sandboxes/%s", id);
    if (!code)
        queue_note_room(provider);
    e2b_request_end(&request);
    return code;
}

static gw_code collect_id(void *ids, const struct e2b_request *request, struct json item,
                          gw_error *error)
{
    const char *id = json_text(json_get(item, "sandboxID"));
    (void)request;
    return !text_is_made_of(id, TEXT_ALNUM) || string_list_add(ids, id) ? GW_OK
                                                                        : fail_no_memory(error);
}

/* Lists all that our create requests have made. */
static gw_code find_tagged(gw_sandbox *sandbox, struct string_list *ids, bool *got_no_list,
                           gw_error *error)
{
    struct e2b_search search = {.key = META_TAG,
                                .value = sandbox->saved.tag,
                                .shielded = true,
                                .found = collect_id,
                                .arg = ids};
    search.got_no_list = got_no_list;
    return e2b_search(sandbox->provider, &search, error);
}

static gw_code kill_twins(gw_sandbox *sandbox, gw_error *error)
{
    struct string_list ids = {0};
    gw_code code = sandbox->saved.may_have_twins ? find_tagged(sandbox, &ids, NULL, error) : GW_OK;
    for (const char *const *id = string_list_items(&ids); *id && !code; id++) {
        if (strcmp(*id, text_or(sandbox->saved.id, "")) != 0)
            code = kill_by_id(sandbox->provider, *id, error);
        if (code == GW_ERR_NOT_FOUND)
            code = GW_OK;
    }
    string_list_free(&ids);
    return code;
}

gw_code e2b_destroy(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code =
        sandbox->saved.id ? kill_by_id(sandbox->provider, sandbox->saved.id, error) : GW_OK;
    if (code == GW_ERR_NOT_FOUND) {
        e2b_note_gone(sandbox);
        code = sandbox->state == STATE_UNSEEN ? e2b_check_running(sandbox, error) : GW_OK;
    }
    return code ? code : kill_twins(sandbox, error);
}

/* ---- Creating ---- */

static bool wants_pause(uint32_t flags)
{
    if (flags & GW_SANDBOX_KILL_ON_EXPIRY)
        return false;
    return flags & (GW_SANDBOX_PAUSE_ON_EXPIRY | GW_SANDBOX_PREFER_PAUSE) ||
           !(flags & GW_SANDBOX_TEMPORARY);
}

gw_code e2b_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    uint32_t flags = options->flags;
    if (options->directory)
        return fail(error, GW_ERR_INVALID,
                    "only a local sandbox takes a directory; on E2B it is the template's own");
    if (flags & GW_SANDBOX_KILL_ON_EXPIRY && flags & GW_SANDBOX_PAUSE_ON_EXPIRY)
        return fail(error, GW_ERR_INVALID, "a sandbox cannot both pause and be killed at expiry");
    for (const char *const *command = options->setup; command && *command; command++)
        if (!utf8_is_valid(*command, strlen(*command)))
            return fail(error, GW_ERR_INVALID, "E2B takes only UTF-8, which `%s` is not", *command);
    if (!text_set(&saved->template_name, text_or(options->template_name, TEMPLATE_DEFAULT)))
        return fail_no_memory(error);

    uint64_t lifetime = options->lifetime_ms ? options->lifetime_ms : LIFETIME_DEFAULT_MS;
    saved->lifetime_ms = whole_seconds(min_u64(lifetime, LIFETIME_MAX_MS)) * SECOND_MS;
    saved->ports[0] = saved->ports[0] ? saved->ports[0] : BRIDGE_PORT_DEFAULT;
    saved->pauses_on_expiry = wants_pause(flags);

    struct buf body = {0};
    gw_code code = api_check_key(sandbox->provider, error);
    if (!code)
        code = e2b_write_body(sandbox, options, &body, error);
    buf_free(&body);
    return code;
}

struct creation {
    gw_sandbox *sandbox;
    struct e2b_request request;
    char key[IDEMPOTENCY_DIGITS + 1]; /* "" when the next attempt needs a new one */
    struct queue_place place;
    uint64_t term_ms;
    unsigned attempts, failures;
    bool unsure; /* some attempt may have made a sandbox without saying so */
    bool queued;
};

static bool has_error_code(const struct e2b_request *request, const char *code)
{
    return json_is(json_get(request->json, "error_code"), code);
}

/* Those that follow see a success only if it does not say what was made. */
static bool is_success(const struct e2b_request *request)
{
    return request->status / 100 == 2;
}

static bool is_ambiguous(const struct e2b_request *request)
{
    if (!request->status)
        return e2b_request_may_have_arrived(request);
    return is_success(request) || request->status >= 500 || request->status == 409 ||
           request->status == 422;
}

static bool is_worth_repeating(const struct e2b_request *request)
{
    if (has_error_code(request, "sandbox_create_refused") || request->should_retry < 0)
        return false;
    return is_success(request) || api_is_retryable(request) ||
           has_error_code(request, "sandbox_create_failed") ||
           has_error_code(request, "idempotency_in_progress") ||
           has_error_code(request, "idempotency_outcome_unknown");
}

/* E2B replays its first answer to a key, even a refusal. So a key is used again only while that
 * answer has not been heard. */
static bool needs_new_key(const struct e2b_request *request)
{
    return !is_success(request) && json_exists(request->json) &&
           !has_error_code(request, "idempotency_in_progress");
}

static gw_code send_create(struct creation *creation, gw_error *error)
{
    struct e2b_request *request = &creation->request;
    gw_code code = *creation->key ? GW_OK : random_hex(creation->key, IDEMPOTENCY_DIGITS, error);
    if (code || (code = queue_wait(&creation->place, error)))
        return code;
    e2b_request_rewind(request);
    e2b_request_header(request, "Idempotency-Key: %s", creation->key);
    if ((code = api_start(request, creation->sandbox->provider, "/v2/sandboxes", error)))
        return code;
    (void)e2b_request_wait(request, NULL); /* it is shielded, and its status says the rest */
    if (request->status != 429)
        queue_note_answer(&creation->place);
    creation->attempts++;
    if (needs_new_key(request))
        *creation->key = '\0';
    return GW_OK;
}

/* E2B may ignore the key, so after an ambiguous failure look before asking again. GW_AGAIN if
 * nothing is to be seen. */
static gw_code recover(struct creation *creation, gw_error *error)
{
    struct string_list ids = {0};
    bool got_no_list = false;
    gw_code code = GW_AGAIN, listed = find_tagged(creation->sandbox, &ids, &got_no_list, NULL);
    /* A server that answers neither as E2B does is not E2B, and has made nothing. */
    creation->unsure |= !(is_success(&creation->request) && got_no_list);
    if (!listed && ids.count && !(code = e2b_note_id(creation->sandbox, ids.items[0], error)))
        code = e2b_connect(creation->sandbox, creation->term_ms, error);
    string_list_free(&ids);
    return code;
}

static gw_code explain(const struct creation *creation, gw_error *error)
{
    const gw_sandbox *sandbox = creation->sandbox;
    if (is_success(&creation->request))
        return fail(error, GW_ERR_PROVIDER, "%s named no sandbox in its answer; check E2B_API_URL",
                    sandbox->provider->api_url);
    if (creation->request.status != 404 || !json_exists(creation->request.json))
        return api_explain(&creation->request, sandbox->provider, error);
    return fail(error, GW_ERR_NOT_FOUND,
                "E2B has no template or snapshot \"%s\" for this team; `gangway template ls` lists "
                "them, and `gangway template build` makes one",
                sandbox->saved.template_name);
}

static gw_code wait_to_repeat(struct creation *creation, gw_error *error)
{
    gw_provider *provider = creation->sandbox->provider;
    const struct e2b_request *request = &creation->request;
    uint64_t delay = api_retry_delay(request, creation->attempts);
    bool is_turn = request->status == 429;
    if (!api_has_patience(request, &creation->place, delay) ||
        (!is_turn && (!is_worth_repeating(request) || ++creation->failures == FAILURES_MAX)))
        return explain(creation, error);

    if (is_turn && !creation->queued)
        loop_log(provider->loop, GW_LOG_INFO, "waiting for a turn: E2B's %s has been reached",
                 api_is_at_cap(request) ? "concurrency cap" : "rate limit");
    creation->queued |= is_turn;
    return api_back_off(request, &creation->place, delay, error);
}

static gw_code obtain(struct creation *creation, gw_error *error)
{
    const struct e2b_request *request = &creation->request;
    for (;;) {
        gw_code code = send_create(creation, error);
        if (code)
            return code;
        if (is_success(request))
            code = e2b_note_access(creation->sandbox, request->json, error);
        if (creation->sandbox->saved.id)
            return code;
        /* What fills the cap may be its own, which was still starting at the last look. */
        bool may_exist = is_ambiguous(request) || (creation->unsure && api_is_at_cap(request));
        if (may_exist && (code = recover(creation, error)) != GW_AGAIN)
            return code;
        if ((code = wait_to_repeat(creation, error)))
            return code;
    }
}

static gw_code request_sandbox(gw_sandbox *sandbox, const gw_sandbox_options *options,
                               const struct buf *body, gw_error *error)
{
    struct creation creation = {
        .sandbox = sandbox,
        .request = {.method = "POST",
                    .body = body->data,
                    .body_len = body->len,
                    .once = true,
                    .cap = SANDBOX_CAP,
                    .queue_ms = options->queue_ms,
                    .shielded = true},
        .term_ms = e2b_first_term(sandbox, options),
    };
    creation.place = api_place(&creation.request, sandbox->provider, ROUTE_OF_ROOM);
    bool is_repeat = sandbox->saved.may_have_twins || sandbox->saved.id;
    /* If this process is killed before the answer comes, the next must look by the tag, and ask
     * with the same key. */
    (void)snprintf(creation.key, sizeof creation.key, "%s", sandbox->saved.tag);
    sandbox->saved.may_have_twins = true;
    gw_code code = handle_save(sandbox, error);
    if (!code && (!is_repeat || (code = recover(&creation, error)) == GW_AGAIN))
        code = obtain(&creation, error);
    queue_leave(&creation.place);
    sandbox->saved.may_have_twins = creation.unsure;
    sandbox->saved.deadline_ms = calendar_now() + creation.term_ms;
    e2b_request_end(&creation.request);
    return code ? code : kill_twins(sandbox, error);
}

gw_code e2b_obtain(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct buf body = {0};
    network_warn(options->network, sandbox->provider->loop);
    gw_code code = e2b_write_body(sandbox, options, &body, error);
    if (!code)
        code = request_sandbox(sandbox, options, &body, error);
    buf_free(&body);
    return code ? code : monitor_start(sandbox, error);
}

gw_code e2b_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    gw_code code = e2b_obtain(sandbox, options, error);
    if (!code)
        code = launch_fresh(sandbox, options->setup, error);
    return code ? code : handle_connect(sandbox, error);
}
