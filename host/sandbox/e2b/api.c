#include "host/sandbox/e2b/api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

#define KEY_PREFIX           "e2b_"
#define ATTEMPTS_MAX         4
#define BACKOFF_FIRST_MS     100
#define BACKOFF_MAX_MS       (10 * SECOND_MS)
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

void api_account(const gw_provider *provider, char account[ACCOUNT_LEN + 1])
{
    const char *key = text_or(provider->api_key, "");
    struct sha256 hash;
    uint8_t digest[SHA256_LEN];
    sha256_init(&hash);
    sha256_add(&hash, key, strlen(key) + 1);
    sha256_add(&hash, provider->api_url, strlen(provider->api_url));
    sha256_finish(&hash, digest);
    hex_encode(digest, ACCOUNT_LEN / 2, account);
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
    uint64_t backoff = min_u64((uint64_t)BACKOFF_FIRST_MS << min_u64(attempts, 16), BACKOFF_MAX_MS);
    char digits[5] = "0"; /* without randomness there is only no jitter */
    (void)random_hex(digits, 4, NULL);
    uint64_t jitter = strtoul(digits, NULL, 16) % (backoff / 2);
    return (request->retry_after_ms ? request->retry_after_ms : backoff / 2) + jitter;
}

static bool may_repeat(const struct e2b_request *request, unsigned attempts)
{
    if (!api_is_retryable(request) || api_is_at_cap(request))
        return false;
    if (request->status == 429)
        return true;
    return attempts < ATTEMPTS_MAX && !(request->once && e2b_request_may_have_arrived(request));
}

static gw_code call(struct e2b_request *request, gw_provider *provider, const char *path,
                    gw_error *error)
{
    gw_loop *loop = provider->loop;
    uint64_t patience = request->shielded ? SHIELDED_PATIENCE_MS : provider_patience(provider);
    uint64_t began = loop_now(loop);
    for (unsigned attempts = 1;; attempts++) {
        e2b_request_rewind(request);
        gw_code code = api_start(request, provider, path, error);
        if (!code)
            code = e2b_request_wait(request, error);
        if (!request->done || code == GW_ERR_CANCELLED || request->status / 100 == 2)
            return code;

        uint64_t delay = api_retry_delay(request, attempts);
        if (!may_repeat(request, attempts) || loop_now(loop) - began + delay > patience)
            return api_explain(request, provider, error);
        if ((code = wait_for(loop, delay, request->shielded, error)))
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
    gw_code code = full.failed ? fail_no_memory(error) : call(request, provider, full.data, error);
    buf_free(&full);
    return code;
}
