#include "protocol/wire/mux.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define REPORT_BYTES (64 * KIB) /* of messages, after which the peer should not wait for an ack */

void mux_init(struct mux *mux, const struct mux_ops *ops, struct budget *budget,
              uint64_t ping_interval, uint64_t clock)
{
    *mux = (struct mux){
        .ops = ops,
        .budget = budget,
        .ping_interval = ping_interval,
        .text = {.max = MESSAGE_MAX},
        .clock = clock,
    };
    outbox_init(&mux->outbox);
    list_init(&mux->streams);
    list_init(&mux->sendable);
    list_init(&mux->unreported);
}

void mux_reset(struct mux *mux, const struct fault *why)
{
    mux_disconnect(mux);
    for (struct stream *stream; (stream = LIST_HEAD_ITEM(struct stream, &mux->streams, in_mux));)
        stream_got_close(stream, 0, why);
    outbox_reset(&mux->outbox);
    mux->received_seq = 0;
    mux->failed = false;
}

void mux_connect(struct mux *mux)
{
    mux->connected = true;
    mux->heard_at = mux->now;
    mux->ping_at = mux->now + mux->ping_interval;
    mux->ping_due = true;
    mux->round_trip = 0;
    mux->reported_seq = 0;
    outbox_rewind(&mux->outbox);
    LIST_EACH (struct stream, stream, &mux->streams, in_mux)
        stream_connected(stream);
    mux_report(mux);
}

void mux_disconnect(struct mux *mux)
{
    mux->connected = false;
    mux->head_len = 0;
    mux->data_seen = 0;
    buf_free(&mux->text);
    json_doc_free(&mux->doc);
    outbox_rewind(&mux->outbox);
    LIST_EACH (struct stream, stream, &mux->streams, in_mux)
        stream_disconnected(stream);
}

/* Few streams are busy at once, so moving each to the front keeps the search short. */
struct stream *mux_find_stream(struct mux *mux, uint32_t id)
{
    LIST_EACH (struct stream, stream, &mux->streams, in_mux) {
        if (stream->id == id) {
            list_remove(&stream->in_mux);
            list_prepend(&mux->streams, &stream->in_mux);
            return stream;
        }
    }
    return NULL;
}

/* ---- Time ---- */

void mux_advance(struct mux *mux, uint64_t clock)
{
    /* We are called at least once an interval, so a longer step means that the clock jumped or we
     * were frozen. The peer could not be heard meanwhile, and is not blamed for it. */
    mux->now += min_u64(excess(clock, mux->clock), mux->ping_interval);
    mux->clock = clock;
    if (mux->report_pending && mux->now >= mux->report_at)
        mux_report(mux);
    if (mux->now >= mux->ping_at) {
        mux->ping_at = mux->now + mux->ping_interval;
        mux->ping_due = true;
        mux->ops->wake(mux);
    }
}

uint64_t mux_timeout(const struct mux *mux)
{
    uint64_t at = mux->report_pending ? min_u64(mux->report_at, mux->ping_at) : mux->ping_at;
    return excess(at, mux->now);
}

/* ---- Receiving ---- */

static const char *take_stream_message(struct mux *mux, struct json message, bool is_end)
{
    uint64_t id, offset = 0;
    bool has_offset = json_to_u64(json_get(message, "offset"), &offset);
    if (!json_to_u64(json_get(message, "stream"), &id) || id > UINT32_MAX ||
        (is_end && !has_offset))
        return "a message about a stream lacks its stream or offset";
    struct stream *stream = mux_find_stream(mux, (uint32_t)id);
    if (!stream)
        return NULL; /* our own close crossed it */
    if (is_end)
        return stream_got_end(stream, offset);
    struct fault why;
    stream_got_close(stream, offset, fault_get(message, &why) ? &why : NULL);
    return NULL;
}

static const char *take_numbered(struct mux *mux, uint64_t seq, struct json message)
{
    if (seq <= mux->received_seq)
        return NULL; /* sent again after a reconnect; it has been handled */
    if (seq > mux->received_seq + 1)
        return "a message skips a sequence number";
    mux->received_seq = seq;
    mux->unreported_bytes += mux->text.len;
    if (mux->unreported_bytes >= REPORT_BYTES)
        mux_report(mux);
    else
        mux_report_within(mux, REPORT_DELAY_MS);

    struct json op = json_get(message, "op");
    if (json_is(op, "end") || json_is(op, "close"))
        return take_stream_message(mux, message, json_is(op, "end"));
    if (!json_is(op, "noop"))
        mux->ops->message(mux, seq, message);
    return NULL;
}

static const char *take_message(struct mux *mux)
{
    struct json message = json_parse(&mux->doc, mux->text.data, mux->text.len, MESSAGE_DEPTH_MAX);
    if (mux->doc.error == json_no_memory)
        return "there is no memory for a message";
    if (json_type(message) != JSON_OBJECT)
        return "a message is not a JSON object of at most 32 levels";

    struct json seq = json_get(message, "seq");
    if (json_exists(seq)) {
        uint64_t number = json_u64_or(seq, 0);
        return number ? take_numbered(mux, number, message) : "\"seq\" must be a positive integer";
    }
    if (json_is(json_get(message, "op"), "ack")) {
        uint64_t through = json_u64_or(json_get(message, "through"), UINT64_MAX);
        return outbox_acknowledge(&mux->outbox, through) ? NULL : "an ack names no message of ours";
    }
    mux->ops->message(mux, 0, message);
    return NULL;
}

static const char *feed_text(struct mux *mux, const struct frame *frame)
{
    if (frame->len > MESSAGE_MAX - mux->text.len)
        return "a message is longer than 4 MiB";
    if (!buf_add(&mux->text, frame->data, frame->len))
        return "there is no memory for a message";
    if (!frame->last)
        return NULL;

    const char *violation = take_message(mux);
    buf_clear(&mux->text);
    if (mux->text.capacity > REPORT_BYTES) {
        buf_free(&mux->text);
        json_doc_free(&mux->doc);
    }
    return violation;
}

/* Collects the frame's fixed part, and returns how much of `frame` that took. */
static size_t collect_head(struct mux *mux, const struct frame *frame, bool *whole)
{
    uint8_t kind = mux->head_len > 0 ? mux->head[0] : frame->len > 0 ? frame->data[0] : 0;
    size_t wanted = kind == MUX_CREDIT ? MUX_CREDIT_LEN : STREAM_HEADER_LEN;
    size_t taken = min_u64(frame->len, wanted - mux->head_len);
    if (taken > 0)
        memcpy(mux->head + mux->head_len, frame->data, taken);
    mux->head_len += taken;
    *whole = mux->head_len == wanted;
    return taken;
}

/* Data goes to its stream piece by piece, so a binary frame is never reassembled. */
static const char *feed_binary(struct mux *mux, const struct frame *frame)
{
    bool whole;
    size_t taken = collect_head(mux, frame, &whole);
    if (!whole)
        return frame->last ? "a binary frame is shorter than its header" : NULL;

    const uint8_t *head = mux->head;
    uint64_t offset = load_u64(head + MUX_AT_OFFSET) + mux->data_seen;
    size_t len = frame->len - taken;
    mux->data_seen += len;
    if (frame->last)
        mux->head_len = mux->data_seen = 0;

    struct stream *stream = mux_find_stream(mux, load_u32(head + MUX_AT_STREAM));
    if (stream && head[0] == MUX_DATA && len > 0)
        return stream_got_data(stream, offset, frame->data + taken, len);
    if (stream && head[0] == MUX_CREDIT && frame->last)
        return stream_got_credit(stream, load_u64(head + MUX_AT_OFFSET),
                                 load_u64(head + MUX_AT_CONSUMED), load_u64(head + MUX_AT_LIMIT));
    return NULL;
}

/* Our pings carry the time at which they left. */
static void feed_pong(struct mux *mux, const struct frame *frame)
{
    if (frame->len != sizeof(uint64_t) || load_u64(frame->data) > mux->now)
        return;
    uint64_t round_trip = max_u64(mux->now - load_u64(frame->data), 1);
    if (mux->round_trip == 0 || round_trip < mux->round_trip)
        mux->round_trip = round_trip;
}

const char *mux_feed(struct mux *mux, const struct frame *frame)
{
    mux->heard_at = mux->now;
    if (frame->kind == FRAME_PONG)
        feed_pong(mux, frame);
    return frame->kind == FRAME_TEXT     ? feed_text(mux, frame)
           : frame->kind == FRAME_BINARY ? feed_binary(mux, frame)
                                         : NULL;
}

/* ---- Sending ---- */

static size_t build_ping(struct mux *mux, uint8_t *out)
{
    mux->ping_due = false;
    store_u64(out, mux->now);
    return sizeof(uint64_t);
}

static size_t build_ack(struct mux *mux, uint8_t *out, size_t size)
{
    mux->reported_seq = mux->received_seq;
    mux->unreported_bytes = 0;
    return (size_t)snprintf((char *)out, size, "{\"op\":\"ack\",\"through\":%" PRIu64 "}",
                            mux->received_seq);
}

static void build_header(uint8_t *out, uint8_t kind, uint32_t id, uint64_t offset)
{
    store_u32(out, (uint32_t)kind << 24);
    store_u32(out + MUX_AT_STREAM, id);
    store_u64(out + MUX_AT_OFFSET, offset);
}

static size_t build_credit(struct stream *stream, uint8_t *out)
{
    list_remove(&stream->in_queue);
    stream_grant(stream);
    build_header(out, MUX_CREDIT, stream->id, stream->position);
    store_u64(out + MUX_AT_CONSUMED, stream->consumed);
    store_u64(out + MUX_AT_LIMIT, stream->limit);
    return MUX_CREDIT_LEN;
}

/* Streams take turns, a frame each. */
static size_t build_data(struct mux *mux, struct stream *stream, uint8_t *out, size_t size)
{
    list_remove(&stream->in_queue);
    build_header(out, MUX_DATA, stream->id, stream->position);
    size_t len = stream_produce(stream, out + STREAM_HEADER_LEN, size - STREAM_HEADER_LEN);
    if (len == 0)
        return 0;
    list_remove(&stream->in_queue); /* its owner may have woken it meanwhile */
    list_append(&mux->sendable, &stream->in_queue);
    return STREAM_HEADER_LEN + len;
}

static bool emit(struct frame *frame, enum frame_kind kind, size_t len)
{
    frame->kind = kind;
    frame->len = len;
    return true;
}

/* Messages go before credit and data, which may concern a stream that a message opens. */
static bool poll_control(struct mux *mux, uint8_t *space, size_t size, struct frame *frame)
{
    frame->first = !outbox_is_mid_message(&mux->outbox);
    if (frame->first && mux->ping_due)
        return emit(frame, FRAME_PING, build_ping(mux, space));
    if (frame->first && mux->report_due && mux->reported_seq < mux->received_seq)
        return emit(frame, FRAME_TEXT, build_ack(mux, space, size));

    size_t len = outbox_next(&mux->outbox, space, size);
    frame->last = !outbox_is_mid_message(&mux->outbox);
    if (len > 0)
        return emit(frame, FRAME_TEXT, len);

    struct stream *stream = LIST_HEAD_ITEM(struct stream, &mux->unreported, in_queue);
    if (mux->report_due && stream)
        return emit(frame, FRAME_BINARY, build_credit(stream, space));
    mux->report_due = false;
    return false;
}

bool mux_poll(struct mux *mux, uint8_t *space, size_t size, struct frame *frame)
{
    *frame = (struct frame){.data = space, .last = true};
    while (mux->connected) {
        if (poll_control(mux, space, size, frame))
            return true;
        struct stream *stream = LIST_HEAD_ITEM(struct stream, &mux->sendable, in_queue);
        if (!stream)
            break;
        size_t len = build_data(mux, stream, space, size);
        if (len > 0)
            return emit(frame, FRAME_BINARY, len);
    }
    return false;
}
