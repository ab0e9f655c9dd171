/* HTTP requests to E2B: the control plane, with its key, retries and errors, and the plain exchange
 * that envd and uploads use too. The caller owns each request, and must end it. */
#ifndef HOST_SANDBOX_E2B_API_H
#define HOST_SANDBOX_E2B_API_H

#include "host/link/http.h"

#define REQUEST_TIMEOUT_MS (75 * SECOND_MS) /* E2B cuts a request at 70 s */

/* Zero it, set what it needs of the first part, and start or run it. */
struct request {
    const char *method; /* default GET */
    const void *body;   /* borrowed until the request has ended */
    size_t body_len;
    uint64_t timeout_ms; /* for each attempt; default REQUEST_TIMEOUT_MS, UINT64_MAX for none */
    bool once;           /* it is not safe to repeat if it may have arrived */
    bool shielded;       /* a cancel does not cut it short, and stays pending */
    /* Optional. Takes the body of a 2xx answer as it comes; false abandons the request. */
    bool (*receive)(struct request *request, const char *data, size_t len);
    /* Optional. Runs in the loop once the request is done, and may end it. */
    void (*finished)(struct request *request);

    /* The answer, which holds until request_end(). */
    bool done;
    CURLcode result;
    int status; /* 0 if no whole answer came */
    struct buf text;
    struct json json;        /* the text, if it is JSON */
    char *next_token;        /* X-Next-Token, or NULL */
    uint64_t retry_after_ms; /* 0 if it was not given */
    int should_retry;        /* Should-Retry: 1, -1, or 0 if it was not given */
    uint64_t date_ms;        /* the server's clock, or 0 */

    /* private */
    struct transfer transfer;
    struct curl_slist *headers;
    bool out_of_memory;
    struct json_doc doc;
};

/* Adds a header for the next attempt. "Name:" takes away one that curl would send. */
void request_header(struct request *request, const char *format, ...) PRINTF_LIKE(2, 3);
/* One attempt, with no key and no retry. Redirects are never followed. */
gw_code request_start(struct request *request, gw_loop *loop, const char *url, gw_error *error);
/* GW_OK for an answer of any status; GW_ERR_UNREACHABLE if none came. */
gw_code request_wait(struct request *request, gw_error *error);
/* Why no answer came. */
const char *request_trouble(const struct request *request);
/* False only if the server cannot have seen it. */
bool request_may_have_arrived(const struct request *request);
/* Drops the answer and the headers, and keeps the first part for another attempt. */
void request_rewind(struct request *request);
/* Abandons it if it is running, frees the answer, and zeroes it. */
void request_end(struct request *request);

/* Calls the control plane at a path such as "/v3/templates", with `body` as JSON, and retries what
 * is worth retrying, obeying Retry-After. GW_OK means a 2xx answer. For any other, the error is put
 * as a newcomer needs it, and `status` and `json` are there for a caller who knows better. */
gw_code api_call(struct request *request, gw_provider *provider, gw_error *error, const char *path,
                 ...) PRINTF_LIKE(4, 5);
/* One attempt of the same, without waiting. */
gw_code api_start(struct request *request, gw_provider *provider, const char *path,
                  gw_error *error);
/* The error that an answer other than 2xx stands for. */
gw_code api_explain(const struct request *request, const gw_provider *provider, gw_error *error);

/* A time in the answer, moved to our clock; 0 if it is not one. */
uint64_t api_time(const struct request *request, struct json value);
bool api_is_at_cap(const struct request *request);
/* True if E2B says, by its status or its Should-Retry, that another attempt may do better. */
bool api_is_retryable(const struct request *request);
/* How long to wait before the attempt after this many: Retry-After or a backoff, with jitter. */
uint64_t api_retry_delay(const struct request *request, unsigned attempts);

/* Appends `text` with all but letters, digits and "-._~" percent-encoded. */
void url_encode(struct buf *out, const char *text);

#endif
