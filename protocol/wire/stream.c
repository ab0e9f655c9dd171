#include "protocol/wire/stream.h"

#include "protocol/wire/mux_state.h"

/* Shorter samples of the rate would be mostly the clock's rounding. */
#define SAMPLE_MIN_MS 2
#define MARGIN        (80 * KIB)
/* Traffic in both directions comes in waves, so a queue that is gone for a moment proves nothing.
 */
#define CAUTION_SAMPLES 10
/* In the last of those, the headroom grows from an eighth to a quarter and a half. */
#define PROBE_SAMPLES 3

static size_t window_of(const struct stream *stream)
{
    return max_u64(WINDOW_MIN + stream->window_share, stream->window_needed);
}

static void notify(struct stream *stream)
{
    if (stream->ops->changed)
        stream->ops->changed(stream);
}

/* Credit is urgent once an eighth of the window could be granted anew. But a sender that is short
 * of memory may hold only WINDOW_MIN, whatever its credit, and must not wait long either. */
static void note_progress(struct stream *stream)
{
    if (!list_is_linked(&stream->in_queue))
        list_append(&stream->mux->unreported, &stream->in_queue);
    size_t window = window_of(stream);
    if (excess(stream->consumed + window, stream->limit) >= window / 8)
        mux_report(stream->mux);
    else if (stream->consumed - stream->reported >= WINDOW_MIN / 2)
        mux_report_within(stream->mux, 1);
    else
        mux_report_within(stream->mux, REPORT_DELAY_MS);
}

void stream_open(struct stream *stream, struct mux *mux, uint32_t id,
                 enum stream_direction direction, uint64_t offset, const struct stream_ops *ops)
{
    static const struct stream_ops no_ops;
    *stream = (struct stream){
        .id = id,
        .consumed = offset,
        .position = offset,
        .limit = offset + WINDOW_MIN,
        .ring = {.start = offset, .end = offset},
        .mux = mux,
        .ops = ops ? ops : &no_ops,
        .direction = direction,
        .furthest = offset,
        .reported = offset,
        .sample_time = mux->now,
        .sample_offset = offset,
        .sample_limit = offset + WINDOW_MIN,
    };
    list_prepend(&mux->streams, &stream->in_mux);
    mux->stream_count++;
    /* The sender may have opened its end on an earlier connection, and be waiting to hear. */
    if (direction == STREAM_RECEIVES)
        note_progress(stream);
}

static void detach(struct stream *stream)
{
    budget_settle(stream->mux->budget, &stream->window_share, 0);
    list_remove(&stream->in_mux);
    list_remove(&stream->in_queue);
    stream->mux->stream_count--;
    stream->mux = NULL;
}

static void tell_peer(struct stream *stream, const char *op, uint64_t offset,
                      const struct fault *why)
{
    struct buf members = {0};
    json_put_u64(&members, "stream", stream->id);
    json_put_u64(&members, "offset", offset);
    if (why)
        fault_put(&members, why);
    if (!mux_send(stream->mux, op, &members)) {
        stream->mux->failed = true;
        stream->mux->ops->wake(stream->mux);
    }
    buf_free(&members);
}

void stream_close(struct stream *stream, const struct fault *why)
{
    if (stream_is_open(stream)) {
        tell_peer(stream, "close", stream->consumed, why);
        detach(stream);
    }
    ring_free(&stream->ring);
}

static void take_consumed(struct stream *stream, uint64_t consumed)
{
    stream->consumed = max_u64(stream->consumed, consumed);
    ring_drop(&stream->ring, stream->consumed);
}

void stream_got_close(struct stream *stream, uint64_t consumed, const struct fault *why)
{
    if (stream->direction == STREAM_SENDS)
        take_consumed(stream, min_u64(consumed, stream->furthest));
    if (why)
        stream->fault = *why;
    stream->peer_closed = true;
    detach(stream);
    notify(stream);
}

void stream_connected(struct stream *stream)
{
    if (stream->direction == STREAM_RECEIVES)
        note_progress(stream);
    else
        stream->awaits_credit = true;
}

/* Credit dies with its connection, so an absent peer holds only the budget that it has filled. */
void stream_disconnected(struct stream *stream)
{
    if (stream->direction != STREAM_RECEIVES)
        return;
    size_t held = stream->position - stream->consumed;
    budget_settle(stream->mux->budget, &stream->window_share, excess(held, WINDOW_MIN));
    stream->limit = stream->consumed + window_of(stream);
    ring_shrink(&stream->ring);
}

/* ---- Sending ---- */

size_t stream_room(const struct stream *stream)
{
    if (!stream_is_open(stream) || stream->has_end)
        return 0;
    return excess(min_u64(stream->limit, stream->consumed + WINDOW_MAX), stream->ring.end);
}

bool stream_write(struct stream *stream, const void *data, size_t len)
{
    if (!ring_add(&stream->ring, data, len))
        return false;
    stream_wake(stream);
    return true;
}

/* A stream that was idle goes first, which lets a keystroke overtake bulk data. */
void stream_wake(struct stream *stream)
{
    if (!stream_is_open(stream) || list_is_linked(&stream->in_queue))
        return;
    list_prepend(&stream->mux->sendable, &stream->in_queue);
    stream->mux->ops->wake(stream->mux);
}

void stream_end(struct stream *stream, uint64_t size)
{
    if (!stream_is_open(stream) || stream->has_end)
        return;
    stream->has_end = true;
    stream->end = size;
    tell_peer(stream, "end", size, NULL);
}

uint64_t stream_rate(const struct stream *stream)
{
    return stream->consumed / max_u64(stream->mux->now - stream->began_at, SAMPLE_MIN_MS);
}

size_t stream_produce(struct stream *stream, uint8_t *out, size_t size)
{
    size = min_u64(size, excess(stream->limit, stream->position));
    if (size == 0 || stream->awaits_credit)
        return 0;
    size_t len = stream->ops->fetch ? stream->ops->fetch(stream, stream->position, out, size)
                                    : ring_get(&stream->ring, stream->position, out, size);
    if (len == 0)
        return 0;
    if (stream->furthest == 0)
        stream->began_at = stream->mux->now;
    stream->position += len;
    stream->furthest = max_u64(stream->furthest, stream->position);
    return len;
}

const char *stream_got_credit(struct stream *stream, uint64_t received, uint64_t consumed,
                              uint64_t limit)
{
    if (stream->direction != STREAM_SENDS)
        return "credit came for a stream that flows the other way";
    /* A connection that the peer has given up can arrive late, and set `position` back too far.
     * The next one then names bytes beyond it. */
    uint64_t sent = stream->awaits_credit ? stream->furthest : stream->position;
    if (received > sent || consumed > received || received < stream->consumed)
        return "credit names bytes that were not sent, or were already released";
    if (stream->awaits_credit) {
        stream->awaits_credit = false;
        stream->position = stream->limit = received;
    }
    stream->limit = max_u64(stream->limit, limit);
    take_consumed(stream, consumed);
    stream_wake(stream);
    notify(stream);
    return NULL;
}

/* ---- Receiving ---- */

const char *stream_got_data(struct stream *stream, uint64_t offset, const uint8_t *data, size_t len)
{
    if (stream->direction != STREAM_RECEIVES)
        return "data came for a stream that flows the other way";
    if (offset > stream->position)
        return "data skips part of its stream";
    if (offset + len > stream->limit || (stream->has_end && offset + len > stream->end))
        return "data goes past its stream's credit or end";
    size_t repeated = min_u64(stream->position - offset, len);
    if (repeated == len)
        return NULL;
    data += repeated;
    len -= repeated;

    if (!stream->ops->deliver && !ring_add(&stream->ring, data, len))
        return "there is no memory for a stream's data";
    stream->position += len;
    note_progress(stream);
    if (stream->ops->deliver)
        stream->ops->deliver(stream, data, len);
    else
        notify(stream);
    return NULL;
}

const char *stream_got_end(struct stream *stream, uint64_t size)
{
    if (stream->direction != STREAM_RECEIVES || stream->has_end || size < stream->position)
        return "a stream's end is out of place";
    stream->has_end = true;
    stream->end = size;
    notify(stream);
    return NULL;
}

/* Credit cannot be taken back, so the window never shrinks below what is outstanding. */
static void resize_window(struct stream *stream, uint64_t size)
{
    size = min_u64(max_u64(size, stream->window_wanted), WINDOW_MAX);
    size = max_u64(size, stream->limit - stream->consumed);
    budget_settle(stream->mux->budget, &stream->window_share, excess(size, WINDOW_MIN));
    if (stream->ring.capacity > 4 * window_of(stream))
        ring_shrink(&stream->ring);
}

/* All the credit of a round trip ago has been used, and at once: no queue lies in the way. A
 * settled window is close to that by design, so only one that is doubling gets leeway for jitter.
 */
static bool credit_is_the_bottleneck(const struct stream *stream, uint64_t elapsed)
{
    uint64_t round_trip = stream->mux->round_trip;
    size_t leeway = stream->caution ? 0 : window_of(stream) / 4;
    return stream->position + leeway >= stream->sample_limit &&
           elapsed <= round_trip + round_trip / (stream->caution ? 4 : 2);
}

/* The window follows what is consumed in one round trip. It doubles that while credit is what holds
 * the sender back, and then settles a little above it, so that bulk data builds no long queue in
 * front of everything else. The fixed part of the margin counts for more in a small window, which
 * evens out streams that share a link. A reader who consumes in steps, such as whole records,
 * leaves over half a step of the window unused. */
static uint64_t next_window(const struct stream *stream, uint64_t per_trip, size_t step)
{
    if (stream->caution == 0)
        return 2 * per_trip + step;
    uint64_t headroom = per_trip >> min_u64(stream->caution, PROBE_SAMPLES);
    uint64_t size = per_trip + headroom + MARGIN + 5 * step / 8;
    return stream->caution < PROBE_SAMPLES ? size : (3 * window_of(stream) + size) / 4;
}

static void tune_window(struct stream *stream, size_t step)
{
    const struct mux *mux = stream->mux;
    uint64_t elapsed = mux->now - stream->sample_time;
    /* Bytes past the credit of the sample's start prove a round trip, whatever the pings said. */
    bool is_over = elapsed >= mux->round_trip || stream->position > stream->sample_limit;
    if (mux->round_trip == 0 || elapsed < SAMPLE_MIN_MS || !is_over)
        return;
    uint64_t per_trip =
        (stream->consumed - stream->sample_offset) * (mux->round_trip + mux->slack_ms) / elapsed;
    if (credit_is_the_bottleneck(stream, elapsed))
        stream->caution = excess(stream->caution, 1);
    else if (per_trip > FRAME_MAX) /* less is a pause or a late record, and builds no long queue */
        stream->caution = CAUTION_SAMPLES;
    resize_window(stream, next_window(stream, per_trip, step));
    stream->sample_time = mux->now;
    stream->sample_offset = stream->consumed;
    stream->sample_limit = stream->limit;
}

void stream_consume(struct stream *stream, uint64_t offset)
{
    if (offset <= stream->consumed)
        return;
    size_t step = min_u64(offset - stream->consumed, FRAME_MAX);
    take_consumed(stream, min_u64(offset, stream->position));
    if (!stream_is_open(stream))
        return;
    tune_window(stream, step);
    note_progress(stream);
}

size_t stream_read(struct stream *stream, void *out, size_t len)
{
    len = ring_get(&stream->ring, stream->consumed, out, len);
    stream_consume(stream, stream->consumed + len);
    return len;
}

void stream_want_window(struct stream *stream, size_t size)
{
    stream->window_wanted = size;
    if (!stream_is_open(stream) || size <= window_of(stream))
        return;
    resize_window(stream, size);
    note_progress(stream);
}

void stream_need_window(struct stream *stream, size_t size)
{
    if (!stream_is_open(stream) || size <= stream->window_needed)
        return;
    stream->window_needed = min_u64(size, WINDOW_MAX);
    note_progress(stream);
}

void stream_grant(struct stream *stream)
{
    resize_window(stream, window_of(stream));
    stream->reported = stream->consumed;
    stream->limit = stream->consumed + window_of(stream);
}
