#include "host/agent/relay/upstream.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/http.h"
#include "host/core/text.h"

#define ERROR_BODY_MAX (256 * KIB)
#define SECRET_MIN     8 /* a shorter one is a placeholder, and masking it would only garble */

struct upstream_call {
    struct answerer answerer;
    struct relay_call *call;
    const struct upstream *upstream;

    struct transfer transfer;
    struct curl_slist *headers;
    long status;
    struct buf answer_headers, error_body;
    bool is_streaming, is_paused;
};

/* ---- Hearing from the upstream ---- */

static void mask_secrets(const struct upstream *upstream, struct buf *text)
{
    for (const char *const *secret = string_list_items(&upstream->secrets); *secret; secret++) {
        size_t len = strlen(*secret);
        for (size_t at = 0; len >= SECRET_MIN && at + len <= text->len; at++)
            if (memcmp(text->data + at, *secret, len) == 0)
                memset(text->data + at, '*', len);
    }
}

/* The caller gets the head at once, since a stream of events may begin with a long silence. */
static bool end_head(struct upstream_call *own)
{
    if (own->status / 100 != 2 || own->is_streaming)
        return true;
    own->is_streaming = true;
    mask_secrets(own->upstream, &own->answer_headers);
    return relay_begin(own->call, own->status, buf_text(&own->answer_headers));
}

static size_t on_header(char *line, size_t size, size_t count, void *user)
{
    static const char *const dropped[] = {"connection",     "keep-alive",       "transfer-encoding",
                                          "content-length", "trailer",          "upgrade",
                                          "proxy-",         "alt-svc",          "set-cookie",
                                          "location",       "www-authenticate", NULL};
    struct upstream_call *own = user;
    struct buf *headers = &own->answer_headers;
    size_t len = size * count, start = headers->len;
    if (len >= 5 && memcmp(line, "HTTP/", 5) == 0) {
        buf_clear(headers); /* those of an interim answer */
        return curl_easy_getinfo(own->transfer.easy, CURLINFO_RESPONSE_CODE, &own->status) ? 0
                                                                                           : len;
    }
    if (len > 0 && (*line == '\r' || *line == '\n'))
        return end_head(own) ? len : 0;
    if (!memchr(line, ':', len))
        return len;
    if (!buf_add(headers, line, len))
        return 0;
    if (header_is_among(headers->data + start, dropped))
        buf_truncate(headers, start);
    return len;
}

/* An error is held back whole, since it may quote a secret. */
static size_t on_data(char *data, size_t size, size_t count, void *user)
{
    struct upstream_call *own = user;
    size_t len = size * count;
    if (!own->is_streaming)
        return buf_add(&own->error_body, data, len) ? len : 0;
    own->is_paused = !relay_has_room(own->call);
    if (own->is_paused)
        return CURL_WRITEFUNC_PAUSE;
    return relay_write(own->call, data, len) ? len : 0;
}

static void on_done(struct transfer *transfer, CURLcode result)
{
    struct upstream_call *own = CONTAINER_OF(transfer, struct upstream_call, transfer);
    struct relay_call *call = own->call;
    const char *title = own->upstream->title, *how = transfer_explain(transfer, result);
    loop_log(call->relay->loop, GW_LOG_DEBUG, "%s call %s: HTTP %ld, %s", call->relay->purpose,
             call->request.target, own->status, how);
    if (own->is_streaming) {
        relay_end(call, !result);
    } else if (own->status >= 400) {
        mask_secrets(own->upstream, &own->answer_headers);
        mask_secrets(own->upstream, &own->error_body);
        relay_answer(call, own->status, buf_text(&own->answer_headers),
                     result ? NULL : &own->error_body);
    } else if (own->status >= 300) {
        relay_refuse(call, 400,
                     "the URL of %s redirects, and the host does not follow; use the new URL",
                     title);
    } else {
        relay_refuse(call, 502, "the host got no answer from %s: %s", title, how);
    }
}

/* ---- Calling it ---- */

static bool add_headers(struct upstream_call *own, const char *const *lines)
{
    for (struct curl_slist *longer; *lines && (longer = curl_slist_append(own->headers, *lines));
         lines++)
        own->headers = longer;
    return !*lines;
}

/* curl follows no redirect unless told to. Over HTTP/2 it would buffer a paused answer. */
static bool configure(struct upstream_call *own)
{
    static const char *const fixed[] = {"accept-encoding: identity", "Expect:", NULL};
    const struct relay_call *call = own->call;
    CURL *easy = own->transfer.easy;
    return add_headers(own, call->request.headers) && add_headers(own, fixed) &&
           add_headers(own, string_list_items(&own->upstream->headers)) &&
           !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, own->headers) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->request.method) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERDATA, own) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, own) &&
           (!call->request.is_post ||
            (!curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)call->body.len) &&
             !curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buf_text(&call->body))));
}

static void resume(struct answerer *answerer)
{
    struct upstream_call *own = CONTAINER_OF(answerer, struct upstream_call, answerer);
    if (!own->is_paused)
        return;
    own->is_paused = false;
    CURLcode result = curl_easy_pause(own->transfer.easy, CURLPAUSE_CONT);
    if (result)
        on_done(&own->transfer, result);
}

static void release(struct answerer *answerer)
{
    struct upstream_call *own = CONTAINER_OF(answerer, struct upstream_call, answerer);
    transfer_end(&own->transfer);
    curl_slist_free_all(own->headers);
    buf_free(&own->answer_headers);
    buf_free(&own->error_body);
    free(own);
}

bool upstream_takes(const char *url)
{
    return text_is_word(url) && (strncasecmp(url, "https://", strlen("https://")) == 0 ||
                                 strncasecmp(url, "http://", strlen("http://")) == 0);
}

void upstream_call(const struct upstream *upstream, struct relay_call *call, const char *url,
                   const char *path)
{
    struct buf whole = {0};
    struct upstream_call *own = malloc(sizeof *own);
    if (own) {
        *own = (struct upstream_call){
            .answerer = {resume, release},
            .call = call,
            .upstream = upstream,
            .answer_headers.max = RELAY_HEAD_MAX,
            .error_body.max = ERROR_BODY_MAX,
        };
        call->answerer = &own->answerer;
    }
    if (!own || !buf_printf(&whole, "%s%s", url, path) ||
        transfer_init(&own->transfer, call->relay->loop, whole.data, NULL) || !configure(own) ||
        transfer_start(&own->transfer, on_done, NULL))
        relay_refuse_for_memory(call);
    buf_free(&whole);
}

void upstream_free(struct upstream *upstream)
{
    string_list_free(&upstream->headers);
    string_list_free(&upstream->secrets);
}
