#include "host/sandbox/e2b/api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "protocol/base/encoding.h"

#define KEY_PREFIX           "e2b_"
#define ATTEMPTS_MAX         4
#define BACKOFF_FIRST_MS     100
#define BACKOFF_MAX_MS       (10 * SECOND_MS)
#define QUEUE_BACKOFF_STEP   5 /* those who wait their turn back off no further: about 3 s */
#define SHIELDED_PATIENCE_MS MINUTE_MS
/* A Date header counts in seconds and takes a while to arrive, so a small skew cannot be told. */
#define SKEW_NOTICED_MS 5000

/* A key is never repaired: one that was mangled in one way may have been in others. */
gw_code api_check_key(const gw_provider *provider, gw_error *error)
{
    if (!provider->api_key)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "E2B_API_KEY is not set; get a key at https://e2b.dev/dashboard, then export "
                    "it or pass gw_provider_options.api_key");
    if (!text_starts(provider->api_key, KEY_PREFIX))
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "E2B_API_KEY does not start with \"" KEY_PREFIX "\"; copy the whole API key, "
                    "without quotes, from https://e2b.dev/dashboard (an access token will not do)");
    if (!text_is_word(provider->api_key))
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "E2B_API_KEY holds a space, a line ending or another stray character; set it "
                    "again without that");
    return GW_OK;
}

gw_code api_start(struct e2b_request *request, gw_provider *provider, const char *path,
                  gw_error *error)
{
    gw_code code = api_check_key(provider, error);
    if (code)
        return code;
    char *url = NULL;
    if (!text_printf(&url, "%s%s", provider->api_url, path))
        return fail_no_memory(error);

    loop_log(provider->loop, GW_LOG_DEBUG, "E2B: %s %s", text_or(request->method, "GET"), path);
    e2b_request_header(request, "X-API-Key: %s", provider->api_key);
    e2b_request_header(request, "Accept: application/json");
    if (request->body)
        e2b_request_header(request, "Content-Type: application/json");
    code = e2b_request_start(request, provider->loop, url, error);
    free(url);
    return code;
}

uint64_t api_time(const struct e2b_request *request, struct json value)
{
    uint64_t theirs = calendar_parse(json_text(value));
    int64_t skew = request->date_ms ? (int64_t)request->date_ms - (int64_t)calendar_now() : 0;
    if (!theirs || llabs(skew) < SKEW_NOTICED_MS)
        return theirs;
    return theirs - (uint64_t)skew;
}

static bool is_certificate_trouble(CURLcode result)
{
    return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
}

/* Of the other 429s, E2B's rate limit says Retry-After, and its load balancer answers no JSON. */
bool api_is_at_cap(const struct e2b_request *request)
{
    return request->status == 429 && request->cap && !request->retry_after_ms &&
           json_text(json_get(request->json, "message"));
}

static gw_code explain_answer(const struct e2b_request *request, const gw_provider *provider,
                              gw_error *error)
{
    const char *said = json_text_or(json_get(request->json, "message"), "no reason was given");
    if (strstr(said, provider->api_key))
        said = "its reason quotes the key";

    if (request->status == 401)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "%s refused E2B_API_KEY: the key was revoked or mistyped, or it belongs to "
                    "another region; check it at https://e2b.dev/dashboard, and check E2B_DOMAIN",
                    provider->api_url);
    if (api_is_at_cap(request))
        return fail(error, GW_ERR_RATE_LIMITED, "the team is running %s (E2B says: %s)",
                    request->cap, said);
    if (request->status == 429 && !request->retry_after_ms)
        return fail(error, GW_ERR_RATE_LIMITED,
                    "E2B's rate limit is still being hit; try again later");
    if (request->status == 429)
        return fail(error, GW_ERR_RATE_LIMITED,
                    "E2B's rate limit is still being hit; try again in %" PRIu64 " s",
                    whole_seconds(request->retry_after_ms));

    gw_code code = request->status == 400   ? GW_ERR_INVALID
                   : request->status == 403 ? GW_ERR_FORBIDDEN
                   : request->status == 404 ? GW_ERR_NOT_FOUND
                   : request->status == 409 ? GW_ERR_CONFLICT
                                            : GW_ERR_PROVIDER;
    return fail(error, code, "E2B answered %d: %s%s", request->status, said,
                request->status >= 500 ? "; try again later" : "");
}

gw_code api_explain(const struct e2b_request *request, const gw_provider *provider, gw_error *error)
{
    if (request->status)
        return explain_answer(request, provider, error);
    return fail(error, GW_ERR_UNREACHABLE, "cannot reach E2B at %s: %s; %s", provider->api_url,
                e2b_request_trouble(request),
                is_certificate_trouble(request->result)
                    ? "if a proxy inspects TLS, name its CA in SSL_CERT_FILE"
                    : "check the network, HTTPS_PROXY, E2B_DOMAIN and E2B_API_URL");
}

bool api_is_retryable(const struct e2b_request *request)
{
    if (request->should_retry)
        return request->should_retry > 0;
    if (!request->status)
        return !is_certificate_trouble(request->result);
    return request->status == 429 || (request->status >= 502 && request->status <= 504);
}

uint64_t api_retry_delay(const struct e2b_request *request, unsigned attempts)
{
    uint64_t step = min_u64(attempts, request->status == 429 ? QUEUE_BACKOFF_STEP : 16);
    uint64_t backoff = min_u64((uint64_t)BACKOFF_FIRST_MS << step, BACKOFF_MAX_MS);
    char digits[5] = "0"; /* without randomness there is only no jitter */
    (void)random_hex(digits, 4, NULL);
    uint64_t jitter = strtoul(digits, NULL, 16) % (backoff / 2);
    return (request->retry_after_ms ? request->retry_after_ms : backoff / 2) + jitter;
}

struct queue_place api_place(const struct e2b_request *request, gw_provider *provider,
                             const char *route)
{
    uint64_t now = loop_now(provider->loop),
             queue_ms = min_u64(request->queue_ms, UINT64_MAX - now);
    uint64_t patience = request->shielded && !request->cap
                            ? SHIELDED_PATIENCE_MS
                            : min_u64(provider_patience(provider), UINT64_MAX - now);
    return (struct queue_place){.provider = provider,
                                .route = route,
                                .cap_deadline = now + queue_ms,
                                .deadline = now + max_u64(queue_ms, patience)};
}

bool api_has_patience(const struct e2b_request *request, const struct queue_place *place,
                      uint64_t delay_ms)
{
    return loop_now(place->provider->loop) + delay_ms <=
           (api_is_at_cap(request) ? place->cap_deadline : place->deadline);
}

gw_code api_back_off(const struct e2b_request *request, struct queue_place *place,
                     uint64_t delay_ms, gw_error *error)
{
    if (request->status == 429)
        return queue_note_refusal(place, api_is_at_cap(request), delay_ms, error);
    return wait_for(place->provider->loop, delay_ms, place->shielded, error);
}

static bool may_repeat(const struct e2b_request *request, unsigned attempts)
{
    if (!api_is_retryable(request))
        return false;
    if (request->status == 429)
        return true;
    return attempts < ATTEMPTS_MAX && !(request->once && e2b_request_may_have_arrived(request));
}

static gw_code call(struct e2b_request *request, struct queue_place *place, const char *path,
                    gw_error *error)
{
    for (unsigned attempts = 1;; attempts++) {
        gw_code code;
        e2b_request_rewind(request);
        if (!(code = queue_wait(place, error)) &&
            !(code = api_start(request, place->provider, path, error)))
            code = e2b_request_wait(request, error);
        if (request->status != 429)
            queue_note_answer(place);
        if (!request->done || code == GW_ERR_CANCELLED || request->status / 100 == 2)
            return code;

        uint64_t delay = api_retry_delay(request, attempts);
        if (!may_repeat(request, attempts) || !api_has_patience(request, place, delay))
            return api_explain(request, place->provider, error);
        if ((code = api_back_off(request, place, delay, error)))
            return code;
    }
}

gw_code api_call(struct e2b_request *request, gw_provider *provider, gw_error *error,
                 const char *path, ...)
{
    struct buf full = {0};
    va_list args;
    va_start(args, path);
    buf_vprintf(&full, path, args);
    va_end(args);
    struct queue_place place = api_place(request, provider, path);
    place.method = request->method;
    place.shielded = request->shielded;
    gw_code code = full.failed ? fail_no_memory(error) : call(request, &place, full.data, error);
    queue_leave(&place);
    buf_free(&full);
    return code;
}
