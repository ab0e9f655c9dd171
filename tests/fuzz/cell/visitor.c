#include "tests/fuzz/cell/visitor.h"

#include <inttypes.h>

#include "bridge/clients/tokens.h"
#include "bridge/os/bridge.h"
#include "tests/fuzz/cell/jobs.h"

/* From docs/internals/protocol.md and its kin, and not from the bridge's tables, which they check.
 */
static const char observer_ops[] = " job.observe job.get job.list job.wait bridge.status ";
static const char restricted_ops[] = " job.spawn job.attach job.signal job.resize job.stop "
                                     "job.remove changes.start changes.report changes.forget ";
static const char codes[] = " invalid unsupported forbidden not_found exists not_allowed disk_full "
                            "limit no_memory conflict closed displaced gap io corrupt ";

struct question {
    uint64_t seq;
    bool is_allowed;
};

bool visitors_are_traced;

static bool is_among(struct json word, const char *words)
{
    char spaced[40];
    const char *text = json_text_or(word, "?");
    return (size_t)snprintf(spaced, sizeof spaced, " %s ", text) < sizeof spaced &&
           !strchr(text, ' ') && strstr(words, spaced);
}

static void trace(const struct visitor *visitor, char way, const struct buf *text)
{
    if (visitors_are_traced)
        (void)printf("%s %c %s\n", visitor->secret, way, buf_text(text));
}

/* ---- The connection ---- */

static void wake(struct carrier *carrier)
{
    (void)carrier;
}

static void dismiss(struct carrier *carrier, const char *reason)
{
    struct visitor *visitor = CONTAINER_OF(carrier, struct visitor, carrier);
    struct client *client = visitor->client;
    if (visitors_are_traced)
        (void)printf("%s is cut off: %s\n", visitor->secret, reason);
    visitor->client = NULL;
    visitor->peer.far = NULL;
    buf_clear(&visitor->text);
    client_detach(client, reason);
}

void visitor_disconnect(struct visitor *visitor)
{
    if (visitor->client)
        dismiss(&visitor->carrier, "the connection was lost");
}

void visitor_forget(struct visitor *visitor)
{
    buf_free(&visitor->questions);
    buf_free(&visitor->last_reply);
    buf_free(&visitor->text);
    visitor->heard = 0;
}

static void feed(struct visitor *visitor, const struct frame *frame)
{
    struct client *client = visitor->client;
    if (!client)
        return;
    mux_advance(&client->mux, uv_now(bridge.loop));
    const char *violation = mux_feed(&client->mux, frame);
    if (violation)
        client->leaving = true;
    if (client_end_reason(client))
        dismiss(&visitor->carrier, violation ? violation : client_end_reason(client));
}

void visitor_break_off(struct visitor *visitor, enum frame_kind kind, struct input start)
{
    feed(visitor, &(struct frame){kind, start.data, start.len, true, false});
    visitor_disconnect(visitor);
}

/* ---- Asking ---- */

static bool is_allowed(enum scope scope, struct json op)
{
    if (scope == SCOPE_OWNER || is_among(op, observer_ops))
        return true;
    return scope == SCOPE_RESTRICTED &&
           (is_among(op, restricted_ops) || strncmp(json_text_or(op, ""), "fs.", 3) == 0);
}

static void note_undo(struct visitor *visitor, struct json message)
{
    struct json op = json_get(message, "op");
    if (!is_among(op, " tunnel.listen changes.start "))
        return;
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "op", json_is(op, "changes.start") ? "changes.forget" : "tunnel.unlisten");
    json_put_value(&line, "name", json_get(message, "name"));
    json_close_object(&line);
    buf_printf(&visitor->undo, "%s\n", buf_text(&line));
    buf_free(&line);
}

/* False for the one request that may not be sent, since it would end this process. */
static bool note_message(struct visitor *visitor, struct json message)
{
    const struct client *client = visitor->client;
    struct json op = json_get(message, "op"), seq = json_get(message, "seq");
    struct question question = {json_u64_or(seq, 0), is_allowed(client->token->scope, op)};
    if (json_is(op, "bridge.stop") && question.is_allowed)
        return false;
    bool is_request = json_exists(seq) ? question.seq == client->mux.received_seq + 1 &&
                                             !is_among(op, " end close noop ")
                                       : json_type(message) == JSON_OBJECT && !json_is(op, "ack");
    if (is_request) {
        buf_add(&visitor->questions, &question, sizeof question);
        note_undo(visitor, message);
    }
    return true;
}

/* In two pieces, as a socket might give it. */
static void feed_whole(struct visitor *visitor, enum frame_kind kind, const struct buf *payload)
{
    const uint8_t *data = (const uint8_t *)buf_text(payload);
    size_t first = payload->len % 2 ? payload->len / 3 : 0;
    feed(visitor, &(struct frame){kind, data, first, true, false});
    feed(visitor, &(struct frame){kind, data + first, payload->len - first, false, true});
}

static void feed_as_observer(struct visitor *visitor, enum frame_kind kind,
                             const struct buf *payload)
{
    struct buf before = {0}, after = {0};
    jobs_put_state(&before);
    feed_whole(visitor, kind, payload);
    jobs_put_state(&after);
    REQUIRE(same_bytes(before.data, before.len, after.data, after.len));
    buf_free(&before);
    buf_free(&after);
}

static bool prepare_to_send(struct visitor *visitor, const struct buf *text)
{
    struct json_doc doc = {0};
    struct json message = json_parse(&doc, buf_text(text), text->len, MESSAGE_DEPTH_MAX);
    if (json_is(json_get(message, "op"), "ack"))
        visitor_listen(visitor); /* or it would throw away answers that we have not checked */
    trace(visitor, '>', text);
    bool may_go = visitor->client && note_message(visitor, message);
    json_doc_free(&doc);
    return may_go;
}

static void send_frame(struct peer *peer, enum frame_kind kind, const struct buf *payload)
{
    struct visitor *visitor = CONTAINER_OF(peer, struct visitor, peer);
    if (kind == FRAME_TEXT && !prepare_to_send(visitor, payload))
        return;
    /* A token that is demoted keeps the streams that it has. */
    visitor->had_power |= visitor->client->token->scope != SCOPE_OBSERVER;
    (visitor->had_power ? feed_whole : feed_as_observer)(visitor, kind, payload);
}

/* ---- Hearing ---- */

static struct question take_question(struct visitor *visitor, uint64_t seq)
{
    struct question *open = (void *)visitor->questions.data;
    size_t count = visitor->questions.len / sizeof *open, i = 0;
    while (i < count && open[i].seq != seq)
        i++;
    bool was_asked_and_not_yet_answered = i < count;
    REQUIRE(was_asked_and_not_yet_answered);
    struct question question = open[i];
    open[i] = open[count - 1];
    buf_truncate(&visitor->questions, (count - 1) * sizeof *open);
    return question;
}

static void check_reply(struct visitor *visitor, struct json reply)
{
    struct json code = json_get(json_get(reply, "error"), "code");
    struct question question =
        take_question(visitor, json_u64_or(json_get(reply, "re"), UINT64_MAX));
    if (question.seq == 0)
        REQUIRE(json_is(code, "invalid"));
    else if (question.is_allowed)
        REQUIRE(!json_is(code, "forbidden"));
    else
        REQUIRE(is_among(code, " forbidden unsupported invalid "));
    buf_clear(&visitor->last_reply);
    buf_add(&visitor->last_reply, visitor->text.data, visitor->text.len);
}

static void check_message(struct visitor *visitor, struct json message)
{
    struct json op = json_get(message, "op"), error = json_get(message, "error");
    if (json_is(op, "ack")) {
        REQUIRE(json_u64_or(json_get(message, "through"), UINT64_MAX) <=
                visitor->client->mux.received_seq);
        return;
    }
    uint64_t seq = json_u64_or(json_get(message, "seq"), 0);
    REQUIRE(seq > 0 && seq <= visitor->heard + 1);
    if (seq <= visitor->heard)
        return;
    visitor->heard = seq;
    trace(visitor, '<', &visitor->text);
    if (json_exists(error))
        REQUIRE(is_among(json_get(error, "code"), codes) &&
                *json_text_or(json_get(error, "message"), ""));
    if (json_is(op, "reply"))
        check_reply(visitor, message);
    else
        REQUIRE(is_among(op, " end close ") && json_exists(json_get(message, "stream")));
}

static void hear(struct visitor *visitor, const struct frame *frame)
{
    if (frame->kind == FRAME_PING) {
        feed(visitor, &(struct frame){FRAME_PONG, frame->data, frame->len, true, true});
    } else if (frame->kind == FRAME_BINARY) {
        REQUIRE(frame->len > STREAM_HEADER_LEN && visitor->text.len == 0);
    } else if (buf_add(&visitor->text, frame->data, frame->len) && frame->last) {
        struct json_doc doc = {0};
        REQUIRE(visitor->text.len <= MESSAGE_MAX);
        check_message(visitor,
                      json_parse(&doc, visitor->text.data, visitor->text.len, MESSAGE_DEPTH_MAX));
        json_doc_free(&doc);
        buf_clear(&visitor->text);
    }
}

bool visitor_listen(struct visitor *visitor)
{
    static uint8_t space[32 * KIB];
    bool has_heard = false;
    if (visitor->client)
        mux_advance(&visitor->client->mux, uv_now(bridge.loop));
    for (struct frame frame;
         visitor->client && mux_poll(&visitor->client->mux, space, sizeof space, &frame);) {
        hear(visitor, &frame);
        has_heard = true;
    }
    return has_heard;
}

bool visitor_connect(struct visitor *visitor)
{
    const struct token *token = tokens_find(visitor->secret);
    if (!token || !*visitor->id)
        visitor_disconnect(visitor);
    if (!token)
        return false;
    visitor->carrier = (struct carrier){wake, dismiss};
    struct client *client = client_attach(token, visitor->id, &visitor->carrier);
    REQUIRE(client);
    visitor->client = client;
    visitor->peer.far = &client->mux;
    visitor->peer.send = send_frame;
    if (client->serial != visitor->conversation)
        visitor_forget(visitor);
    visitor->conversation = client->serial;
    return true;
}
