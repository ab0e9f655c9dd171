/* One HTTP exchange, for E2B's control plane, envd and uploads. The caller owns each request, and
 * must end it. */
#ifndef HOST_SANDBOX_E2B_REQUEST_H
#define HOST_SANDBOX_E2B_REQUEST_H

#include "host/core/http.h"

#define REQUEST_TIMEOUT_MS (75 * SECOND_MS) /* E2B cuts a request at 70 s */

/* Zero it, set what it needs of the first part, and start or run it. */
struct e2b_request {
    const char *method; /* default GET */
    const void *body;   /* borrowed until the request has ended */
    size_t body_len;
    uint64_t timeout_ms; /* for each attempt; default REQUEST_TIMEOUT_MS, UINT64_MAX for none */
    bool once;           /* it is not safe to repeat if it may have arrived */
    bool shielded;       /* a cancel does not cut it short, and stays pending */
    /* If E2B caps what it starts: the end of "the team is running ...", with the cure. */
    const char *cap;
    uint64_t queue_ms; /* how long to wait for room under that */
    /* Optional. Takes the body of a 2xx answer as it comes; false abandons the request. */
    bool (*receive)(struct e2b_request *request, const char *data, size_t len);
    /* Optional. Runs in the loop once the request is done, and may end it. */
    void (*finished)(struct e2b_request *request);

    /* The answer, which holds until e2b_request_end(). */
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
void e2b_request_header(struct e2b_request *request, const char *format, ...) PRINTF_LIKE(2, 3);
/* One attempt, with no key and no retry. Redirects are never followed. */
gw_code e2b_request_start(struct e2b_request *request, gw_loop *loop, const char *url,
                          gw_error *error);
/* GW_OK for an answer of any status; GW_ERR_UNREACHABLE if none came. */
gw_code e2b_request_wait(struct e2b_request *request, gw_error *error);
/* Why no answer came. */
const char *e2b_request_trouble(const struct e2b_request *request);
/* False only if the server cannot have seen it. */
bool e2b_request_may_have_arrived(const struct e2b_request *request);
/* Drops the answer and the headers, and keeps the first part for another attempt. */
void e2b_request_rewind(struct e2b_request *request);
/* Abandons it if it is running, frees the answer, and zeroes it. */
void e2b_request_end(struct e2b_request *request);

/* Appends `text` with all but letters, digits and "-._~" percent-encoded. */
void url_encode(struct buf *out, const char *text);

#endif
