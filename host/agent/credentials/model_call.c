#include "host/agent/credentials/model_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/http.h"
#include "protocol/base/sha256.h"

#define READ_AHEAD_MAX MIB /* of an answer, so that most can finish while the link is down */
#define ERROR_BODY_MAX (256 * KIB)
#define SECRET_MIN     8 /* a shorter key is a placeholder, and masking it would only garble */

struct model_call {
    struct model_proxy *proxy;
    struct host_tunnel tunnel;
    enum { READING_HEAD, READING_BODY, CALLING, STREAMING, ANSWERED } state;

    struct buf head, body;
    size_t body_share;
    struct model_request request;

    struct transfer transfer;
    struct curl_slist *headers;
    long status;
    struct buf answer_headers, error_body;
    bool is_paused;
};

/* ---- Ending ---- */

static void release_request(struct model_call *call)
{
    transfer_end(&call->transfer);
    curl_slist_free_all(call->headers);
    call->headers = NULL;
    buf_free(&call->head);
    buf_free(&call->body);
    budget_settle(&call->proxy->bodies, &call->body_share, 0);
    buf_free(&call->answer_headers);
    buf_free(&call->error_body);
}

void model_call_discard(struct host_tunnel *tunnel)
{
    struct model_call *call = CONTAINER_OF(tunnel, struct model_call, tunnel);
    release_request(call);
    tunnel_close(tunnel, NULL);
    free(call);
}

/* What has been written is all that the caller gets. If that is short of a whole answer, its
 * framing shows it. */
static void finish_answer(struct model_call *call)
{
    struct stream *out = &call->tunnel.duplex.out;
    release_request(call);
    stream_end(out, out->ring.end);
    call->state = ANSWERED;
}

/* ---- Answering ---- */

static void mask_key(const struct model_proxy *proxy, struct buf *text)
{
    const struct buf *key = &proxy->key;
    for (size_t at = 0; key->len >= SECRET_MIN && at + key->len <= text->len; at++)
        if (memcmp(text->data + at, key->data, key->len) == 0)
            memset(text->data + at, '*', key->len);
}

static bool put(struct model_call *call, const void *data, size_t len)
{
    return stream_write(&call->tunnel.duplex.out, data, len);
}

static bool put_text(struct model_call *call, const char *text)
{
    return put(call, text, strlen(text));
}

static bool put_head(struct model_call *call, long status, const char *headers)
{
    char line[64];
    (void)snprintf(line, sizeof line, "HTTP/1.1 %ld %s\r\n", status, status < 300 ? "OK" : "Error");
    return put_text(call, line) && put_text(call, headers) &&
           put_text(call, "transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
}

/* An empty one is the last. */
static bool put_chunk(struct model_call *call, const void *data, size_t len)
{
    char line[24];
    (void)snprintf(line, sizeof line, "%zx\r\n", len);
    return put_text(call, line) && put(call, data, len) && put_text(call, "\r\n");
}

static void answer_whole(struct model_call *call, long status, const char *headers,
                         const struct buf *body)
{
    if (put_head(call, status, headers) && (!body->len || put_chunk(call, body->data, body->len)))
        put_chunk(call, "", 0);
    finish_answer(call);
}

/* In the shape that both APIs give their errors, so that the CLI shows the sentence. */
static void refuse(struct model_call *call, int status, const char *reason)
{
    char message[CURL_ERROR_SIZE + 100];
    struct buf body = {0};
    (void)snprintf(message, sizeof message, "gangway: %s", reason);
    loop_log(call->proxy->loop, GW_LOG_DEBUG, "model call: %d, %s", status, reason);
    json_open_object(&body, NULL);
    json_put_text(&body, "type", "error");
    json_open_object(&body, "error");
    json_put_text(&body, "type", status < 500 ? "invalid_request_error" : "api_error");
    json_put_text(&body, "message", message);
    json_close_object(&body);
    json_close_object(&body);
    answer_whole(call, status, "content-type: application/json\r\n", &body);
    buf_free(&body);
}

/* ---- Hearing from the upstream ---- */

static size_t on_upstream_header(char *line, size_t size, size_t count, void *user)
{
    static const char *const dropped[] = {
        "connection", "keep-alive", "transfer-encoding", "content-length", "trailer", "upgrade",
        "proxy-",     "alt-svc",    "set-cookie",        "location",       NULL};
    struct model_call *call = user;
    struct buf *headers = &call->answer_headers;
    size_t len = size * count, start = headers->len;
    if (len >= 5 && memcmp(line, "HTTP/", 5) == 0) {
        buf_clear(headers); /* those of an interim answer */
        return curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &call->status) ? 0
                                                                                             : len;
    }
    if (!memchr(line, ':', len))
        return len;
    if (!buf_add(headers, line, len))
        return 0;
    if (header_is_among(headers->data + start, dropped))
        buf_truncate(headers, start);
    return len;
}

static bool begin_streaming(struct model_call *call)
{
    if (call->state == STREAMING)
        return true;
    call->state = STREAMING;
    mask_key(call->proxy, &call->answer_headers);
    return put_head(call, call->status, buf_text(&call->answer_headers));
}

static bool has_room(const struct model_call *call)
{
    return ring_len(&call->tunnel.duplex.out.ring) < READ_AHEAD_MAX;
}

/* An error is held back whole, since it may quote the key. */
static size_t on_upstream_data(char *data, size_t size, size_t count, void *user)
{
    struct model_call *call = user;
    size_t len = size * count;
    if (call->status >= 300)
        return buf_add(&call->error_body, data, len) ? len : 0;
    call->is_paused = !has_room(call);
    if (call->is_paused)
        return CURL_WRITEFUNC_PAUSE;
    return len > 0 && begin_streaming(call) && put_chunk(call, data, len) ? len : 0;
}

static void report_unreachable(struct model_call *call, CURLcode result)
{
    char reason[CURL_ERROR_SIZE + 64];
    (void)snprintf(reason, sizeof reason, "the host got no answer from the model: %s",
                   transfer_explain(&call->transfer, result));
    refuse(call, 502, reason);
}

static void on_upstream_done(struct transfer *transfer, CURLcode result)
{
    struct model_call *call = CONTAINER_OF(transfer, struct model_call, transfer);
    loop_log(call->proxy->loop, GW_LOG_DEBUG, "model call %s: HTTP %ld, %s", call->request.target,
             call->status, transfer_explain(transfer, result));
    if (call->status / 100 == 3) {
        refuse(call, 400,
               "the model's URL redirects, and the key does not follow; use the new URL");
    } else if (call->status >= 400) {
        buf_truncate(&call->error_body, result ? 0 : call->error_body.len);
        mask_key(call->proxy, &call->answer_headers);
        mask_key(call->proxy, &call->error_body);
        answer_whole(call, call->status, buf_text(&call->answer_headers), &call->error_body);
    } else if (result && call->state != STREAMING) {
        report_unreachable(call, result);
    } else {
        if (!result && begin_streaming(call))
            put_chunk(call, "", 0);
        finish_answer(call);
    }
}

/* ---- Calling the upstream ---- */

static bool add_header(struct model_call *call, const char *line)
{
    struct curl_slist *longer = curl_slist_append(call->headers, line);
    if (longer)
        call->headers = longer;
    return longer != NULL;
}

static bool collect_headers(struct model_call *call)
{
    const struct buf *own = &call->proxy->own_headers;
    bool ok = true;
    for (const char *const *line = call->request.headers; ok && *line; line++)
        ok = add_header(call, *line);
    for (size_t at = 0; ok && at < own->len; at += strlen(own->data + at) + 1)
        ok = add_header(call, own->data + at);
    return ok;
}

/* curl follows no redirect unless told to. Over HTTP/2 it would buffer a paused answer. */
static bool configure(struct model_call *call)
{
    CURL *easy = call->transfer.easy;
    return collect_headers(call) && !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_upstream_header) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERDATA, call) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_upstream_data) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, call) &&
           (!call->request.is_post ||
            (!curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)call->body.len) &&
             !curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buf_text(&call->body))));
}

static void call_upstream(struct model_call *call)
{
    const struct model_proxy *proxy = call->proxy;
    struct buf url = {0};
    call->state = CALLING;
    call->answer_headers.max = MODEL_HEAD_MAX;
    call->error_body.max = ERROR_BODY_MAX;
    if (!buf_printf(&url, "%s%s", proxy->upstream.data, call->request.target) ||
        transfer_init(&call->transfer, proxy->loop, url.data, NULL) || !configure(call) ||
        transfer_start(&call->transfer, on_upstream_done, NULL))
        refuse(call, 503, "the host is out of memory");
    buf_free(&url);
}

static void resume_upstream(struct model_call *call)
{
    call->is_paused = false;
    CURLcode result = curl_easy_pause(call->transfer.easy, CURLPAUSE_CONT);
    if (result)
        on_upstream_done(&call->transfer, result);
}

/* ---- Hearing from the sandbox ---- */

/* On a shared machine the port is open to other users, who have not been given this. */
static bool is_dummy_key(const struct model_proxy *proxy, const char *key)
{
    uint8_t given[SHA256_LEN], wanted[SHA256_LEN];
    sha256_of(key, strlen(key), given);
    sha256_of(proxy->dummy_key, strlen(proxy->dummy_key), wanted);
    return sha256_equal(given, wanted);
}

static struct objection admit(struct model_call *call)
{
    struct model_proxy *proxy = call->proxy;
    struct model_request *request = &call->request;
    struct objection objection =
        model_request_read(request, proxy->api, call->head.data, call->head.len);
    if (objection.status)
        return objection;
    if (!is_dummy_key(proxy, request->key))
        return (struct objection){401, "this is not the dummy key that the agent was given"};
    budget_settle(&proxy->bodies, &call->body_share, request->body_len);
    if (call->body_share < request->body_len || !buf_reserve(&call->body, request->body_len) ||
        (request->expects_continue && !put_text(call, "HTTP/1.1 100 Continue\r\n\r\n")))
        return (struct objection){503, "the host holds too many large requests; try again"};
    return objection;
}

static bool is_whole_head(const struct buf *head)
{
    return head->len >= 3 && memcmp(head->data + head->len - 3, "\n\r\n", 3) == 0;
}

static void read_head(struct model_call *call)
{
    struct buf *head = &call->head;
    for (char c; !is_whole_head(head) && !head->failed;) {
        if (stream_read(&call->tunnel.duplex.in, &c, 1) == 0)
            return;
        buf_add_char(head, c);
    }
    struct objection objection =
        head->failed ? (struct objection){431, "the request's head is over 32 KiB"} : admit(call);
    if (objection.status)
        refuse(call, objection.status, objection.reason);
    else
        call->state = READING_BODY;
}

/* True once it is whole. admit() has made the room. */
static bool read_body(struct model_call *call)
{
    struct buf *body = &call->body;
    size_t missing = call->request.body_len - body->len;
    buf_commit(body, stream_read(&call->tunnel.duplex.in, body->data + body->len, missing));
    return body->len == call->request.body_len;
}

/* A caller that hangs up has been interrupted or has timed out, and its call would only cost. Once
 * it has its answer, though, we let it hang up first: closing on unread bytes would reset it. */
static bool is_over(const struct model_call *call)
{
    const struct duplex *duplex = &call->tunnel.duplex;
    bool has_hung_up = duplex->in.has_end || duplex->in.peer_closed;
    return call->state == ANSWERED ? has_hung_up && duplex->out.peer_closed
                                   : has_hung_up || duplex->out.peer_closed;
}

static void on_tunnel(struct host_tunnel *tunnel)
{
    struct model_call *call = CONTAINER_OF(tunnel, struct model_call, tunnel);
    struct stream *in = &tunnel->duplex.in;
    if (call->state == READING_HEAD)
        read_head(call);
    if (is_over(call)) {
        model_call_discard(tunnel);
        return;
    }
    if (call->state == READING_BODY && read_body(call))
        call_upstream(call);
    if (call->state > READING_BODY)
        stream_consume(in, in->position); /* a second request is never looked at */
    if (call->state == STREAMING && call->is_paused && has_room(call))
        resume_upstream(call);
}

struct host_tunnel *model_call_new(void *proxy)
{
    struct model_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->proxy = proxy;
    call->head.max = MODEL_HEAD_MAX;
    call->tunnel.changed = on_tunnel;
    return &call->tunnel;
}
