#include "host/agent/relay/relay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"

#define BODIES_MAX     (2 * RELAY_BODY_MAX) /* of all the requests that are held */
#define READ_AHEAD_MAX MIB /* of an answer, so that most can finish while the link is down */

/* ---- Ending ---- */

static void release(struct relay_call *call)
{
    if (call->answerer)
        call->answerer->release(call->answerer);
    call->answerer = NULL;
    buf_free(&call->head);
    buf_free(&call->body);
    budget_settle(&call->relay->bodies, &call->body_share, 0);
}

static void discard(struct host_tunnel *tunnel)
{
    struct relay_call *call = CONTAINER_OF(tunnel, struct relay_call, tunnel);
    release(call);
    tunnel_close(tunnel, NULL);
    free(call);
}

/* ---- Answering ---- */

static bool put(struct relay_call *call, const void *data, size_t len)
{
    call->is_garbled = call->is_garbled || !stream_write(&call->tunnel.duplex.out, data, len);
    return !call->is_garbled;
}

static bool put_text(struct relay_call *call, const char *text)
{
    return put(call, text, strlen(text));
}

bool relay_begin(struct relay_call *call, long status, const char *headers)
{
    char line[64];
    (void)snprintf(line, sizeof line, "HTTP/1.1 %ld %s\r\n", status, status < 300 ? "OK" : "Error");
    return put_text(call, line) && put_text(call, headers) &&
           put_text(call, "transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
}

bool relay_write(struct relay_call *call, const void *data, size_t len)
{
    char line[24];
    (void)snprintf(line, sizeof line, "%zx\r\n", len);
    return !len || (put_text(call, line) && put(call, data, len) && put_text(call, "\r\n"));
}

void relay_end(struct relay_call *call, bool is_whole)
{
    struct stream *out = &call->tunnel.duplex.out;
    if (is_whole)
        put_text(call, "0\r\n\r\n");
    call->state = ANSWERED;
    release(call);
    stream_end(out, out->ring.end);
}

bool relay_has_room(const struct relay_call *call)
{
    return ring_len(&call->tunnel.duplex.out.ring) < READ_AHEAD_MAX;
}

void relay_answer(struct relay_call *call, long status, const char *headers, const struct buf *body)
{
    relay_end(call, relay_begin(call, status, headers) &&
                        (!body || (!body->failed && relay_write(call, body->data, body->len))));
}

/* In the shape that both models' APIs give their errors, so that the CLI shows the sentence. */
void relay_refuse(struct relay_call *call, int status, const char *format, ...)
{
    struct buf message = {0}, body = {0};
    va_list args;
    va_start(args, format);
    buf_add_text(&message, "gangway: ");
    buf_vprintf(&message, format, args);
    va_end(args);
    loop_log(call->relay->loop, GW_LOG_DEBUG, "%s call: %d, %s", call->relay->purpose, status,
             buf_text(&message));
    json_open_object(&body, NULL);
    json_put_text(&body, "type", "error");
    json_open_object(&body, "error");
    json_put_text(&body, "type", status < 500 ? "invalid_request_error" : "api_error");
    json_put_text(&body, "message", buf_text(&message));
    json_close_object(&body);
    json_close_object(&body);
    relay_answer(call, status, "content-type: application/json\r\n", &body);
    buf_free(&message);
    buf_free(&body);
}

void relay_refuse_for_memory(struct relay_call *call)
{
    relay_refuse(call, 503, "the host is out of memory");
}

/* ---- Hearing from the sandbox ---- */

/* On a shared machine the port is open to other users, who have not been given this. */
static bool is_dummy_key(const struct relay *relay, const char *key)
{
    uint8_t given[SHA256_LEN], wanted[SHA256_LEN];
    sha256_of(key, strlen(key), given);
    sha256_of(relay->dummy_key, strlen(relay->dummy_key), wanted);
    return sha256_equal(given, wanted) || sha256_equal(given, relay->noted_key);
}

static struct objection admit(struct relay_call *call)
{
    struct relay *relay = call->relay;
    struct relay_request *request = &call->request;
    struct objection objection =
        relay_request_read(request, relay->api, call->head.data, call->head.len);
    if (objection.status)
        return objection;
    if (!is_dummy_key(relay, request->key))
        return (struct objection){401, "this is not the dummy key that the agent was given"};
    budget_settle(&relay->bodies, &call->body_share, request->body_len);
    if (call->body_share < request->body_len || !buf_reserve(&call->body, request->body_len) ||
        (request->expects_continue && !put_text(call, "HTTP/1.1 100 Continue\r\n\r\n")))
        return (struct objection){503, "the host holds too many large requests; try again"};
    return objection;
}

static bool is_whole_head(const struct buf *head)
{
    return head->len >= 3 && memcmp(head->data + head->len - 3, "\n\r\n", 3) == 0;
}

static void read_head(struct relay_call *call)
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
        relay_refuse(call, objection.status, "%s", objection.reason);
    else
        call->state = READING_BODY;
}

/* True once it is whole. admit() has made the room. */
static bool read_body(struct relay_call *call)
{
    struct buf *body = &call->body;
    size_t missing = call->request.body_len - body->len;
    buf_commit(body, stream_read(&call->tunnel.duplex.in, body->data + body->len, missing));
    return body->len == call->request.body_len;
}

/* A caller that hangs up has been interrupted or has timed out, and its call would only cost. Once
 * it has its answer, though, we let it hang up first: closing on unread bytes would reset it. */
static bool is_over(const struct relay_call *call)
{
    const struct duplex *duplex = &call->tunnel.duplex;
    bool has_hung_up = duplex->in.has_end || duplex->in.peer_closed;
    return call->state == ANSWERED ? has_hung_up && duplex->out.peer_closed
                                   : has_hung_up || duplex->out.peer_closed;
}

static void on_tunnel(struct host_tunnel *tunnel)
{
    struct relay_call *call = CONTAINER_OF(tunnel, struct relay_call, tunnel);
    struct stream *in = &tunnel->duplex.in;
    if (call->state == READING_HEAD)
        read_head(call);
    if (is_over(call)) {
        discard(tunnel);
        return;
    }
    if (call->state == READING_BODY && read_body(call)) {
        call->state = ANSWERING;
        call->relay->serve(call);
    }
    if (call->state > READING_BODY)
        stream_consume(in, in->position); /* a second request is never looked at */
    if (call->answerer && relay_has_room(call))
        call->answerer->has_room(call->answerer);
}

static struct host_tunnel *new_call(void *relay)
{
    struct relay_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->relay = relay;
    call->head.max = RELAY_HEAD_MAX;
    call->tunnel.changed = on_tunnel;
    return &call->tunnel;
}

/* ---- The port ---- */

void relay_note(const struct relay *relay, struct buf *out)
{
    uint8_t hash[SHA256_LEN];
    char hex[2 * SHA256_LEN + 1];
    sha256_of(relay->dummy_key, strlen(relay->dummy_key), hash);
    hex_encode(hash, sizeof hash, hex);
    json_open_object(out, relay->purpose);
    json_put_u64(out, "port", relay->port);
    json_put_text(out, "key_sha256", hex);
    json_close_object(out);
}

/* Gives the port, or 0. */
static uint16_t recall(struct relay *relay, struct json noted)
{
    struct json own = json_get(noted, relay->purpose);
    uint64_t port = json_u64_or(json_get(own, "port"), 0);
    bool has_key =
        hex_decode(json_text_or(json_get(own, "key_sha256"), ""), relay->noted_key, SHA256_LEN);
    return has_key && port <= UINT16_MAX ? (uint16_t)port : 0;
}

gw_code relay_open(struct relay *relay, gw_client *client, const char *session, struct json noted,
                   gw_error *error)
{
    char name[LISTENER_LABEL_MAX + 1], cookie[COOKIE_DIGITS + 1];
    (void)snprintf(name, sizeof name, "%s/%s", relay->purpose, session);
    relay->loop = client->loop;
    relay->bodies.left = BODIES_MAX;
    relay->ops = (struct listener_ops){new_call, discard, relay->calls_max};
    struct listener_options options = {.name = name,
                                       .cookie = cookie,
                                       .port = recall(relay, noted),
                                       .ops = &relay->ops,
                                       .owner = relay};
    gw_code code = random_hex(cookie, COOKIE_DIGITS, error);
    if (!code)
        code = listener_open(client, &options, &relay->listener, error);
    if (options.port && (code == GW_ERR_IO || code == GW_ERR_CONFLICT)) {
        options.port = 0;
        relay->has_moved = true;
        code = listener_open(client, &options, &relay->listener, error);
    }
    if (code)
        return code;
    relay->port = relay->listener->port;
    (void)snprintf(relay->dummy_key, sizeof relay->dummy_key, DUMMY_PREFIX "%.*s", COOKIE_DIGITS,
                   relay->listener->cookie);
    return GW_OK;
}

void relay_close(struct relay *relay)
{
    listener_close(relay->listener, !relay->gives_up_port);
    relay->listener = NULL;
}
