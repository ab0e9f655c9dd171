/* The owners of requests and streams at both ends, which use the mux in each way that it offers and
 * check all that it gives them. A stream's owner acts only when it was told of a change, or when it
 * has itself left work undone. */
#include "tests/simulation/simulation.h"

#include <stdlib.h>
#include <string.h>

#define PATTERN_PERIOD 262139 /* a prime, so no likely slip of an offset goes unseen */
#define CHUNK_MAX      FRAME_MAX

static uint8_t pattern[PATTERN_PERIOD + CHUNK_MAX];

/* One end of an operation's stream. */
struct flow {
    struct stream stream;
    struct list node;
    struct end *end;
    struct operation *operation;
    uint64_t done; /* how far the sender has produced, or the receiver has checked */
    bool sends, has_own_buffer, acts_in_callback, has_work;
};

void workload_prepare(void)
{
    struct world world = {0};
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i < PATTERN_PERIOD ? (uint8_t)below(&world, 256) : pattern[i - PATTERN_PERIOD];
}

static struct world *world_of(const struct flow *flow)
{
    return flow->end->pair->world;
}

static const uint8_t *content(const struct flow *flow, uint64_t offset)
{
    return pattern + (offset + 7919 * (uint64_t)flow->stream.id) % PATTERN_PERIOD;
}

static size_t chunk_size(struct world *world)
{
    return world->calm || one_in(world, 2) ? CHUNK_MAX : any_size(world, CHUNK_MAX);
}

/* ---- Streams ---- */

static void close_flow(struct flow *flow, bool quits)
{
    struct fault why;
    fault_set(&why, FAULT_CONFLICT, "enough");
    if (!flow->sends)
        flow->operation->consumed_at_close = flow->stream.consumed;
    flow->operation->ends_closed++;
    stream_close(&flow->stream, quits ? &why : NULL);
    list_remove(&flow->node);
    free(flow);
}

static void take_close(struct flow *flow)
{
    const struct operation *operation = flow->operation;
    bool peer_quit = operation->quitter == (flow->sends ? RECEIVER : SENDER);
    require(world_of(flow), flow->sends || peer_quit, "a stream was closed for no reason");
    require(world_of(flow), fault_is(&flow->stream.fault, peer_quit ? FAULT_CONFLICT : ""),
            "a close came with the wrong reason");
    require(world_of(flow), !flow->sends || flow->stream.consumed == operation->consumed_at_close,
            "the sender was misinformed of what was consumed");
    close_flow(flow, false);
}

static void produce(struct flow *flow)
{
    struct stream *stream = &flow->stream;
    const struct operation *operation = flow->operation;
    uint64_t goal = operation->quitter == SENDER ? operation->quit_at : operation->end;
    size_t len = min_u64(chunk_size(world_of(flow)), goal - flow->done);
    if (flow->has_own_buffer) {
        stream_wake(stream);
    } else {
        len = min_u64(len, stream_room(stream));
        require(world_of(flow), stream_write(stream, content(flow, flow->done), len), "no memory");
    }
    flow->done += len;
    flow->has_work = len > 0 && flow->done < goal;
    if (flow->done == goal && operation->quitter == SENDER)
        close_flow(flow, true);
    else if (flow->done == goal)
        stream_end(stream, goal);
}

static void check_data(struct flow *flow, const uint8_t *data, size_t len)
{
    require(world_of(flow),
            flow->done + len <= flow->operation->end &&
                memcmp(data, content(flow, flow->done), len) == 0,
            "a stream's bytes were lost, repeated or out of order");
    flow->done += len;
    world_of(flow)->tally->bytes += len;
}

static void consume(struct flow *flow)
{
    static uint8_t chunk[CHUNK_MAX];
    struct stream *stream = &flow->stream;
    struct world *world = world_of(flow);
    const struct operation *operation = flow->operation;
    require(world, stream->position - stream->consumed <= WINDOW_MIN + stream->window_share,
            "a receiver holds more than its share of the budget");
    if (one_in(world, 16))
        stream_want_window(stream, any_size(world, 2 * WINDOW_MAX));
    if (flow->has_own_buffer)
        stream_consume(stream, min_u64(flow->done, stream->consumed + chunk_size(world)));
    else
        check_data(flow, chunk, stream_read(stream, chunk, chunk_size(world)));

    flow->has_work = stream->consumed < stream->position;
    if (operation->quitter == RECEIVER && stream->consumed >= operation->quit_at) {
        close_flow(flow, true);
    } else if (stream_is_complete(stream) && !flow->has_work) {
        require(world, flow->done == operation->end, "a stream ended early");
        close_flow(flow, false);
    }
}

/* May free the flow. */
static void work(struct flow *flow)
{
    if (flow->stream.peer_closed)
        take_close(flow);
    else if (flow->sends)
        produce(flow);
    else
        consume(flow);
}

static void changed(struct stream *stream)
{
    struct flow *flow = CONTAINER_OF(stream, struct flow, stream);
    flow->has_work = true;
    if (flow->acts_in_callback)
        work(flow);
}

static size_t fetch(struct stream *stream, uint64_t offset, void *out, size_t len)
{
    struct flow *flow = CONTAINER_OF(stream, struct flow, stream);
    require(world_of(flow), offset >= stream->consumed, "released bytes were asked for again");
    len = min_u64(len, excess(flow->done, offset));
    memcpy(out, content(flow, offset), len);
    return len;
}

static void deliver(struct stream *stream, const uint8_t *data, size_t len)
{
    check_data(CONTAINER_OF(stream, struct flow, stream), data, len);
    changed(stream);
}

static void open_flow(struct end *end, struct operation *operation)
{
    static const struct stream_ops buffered = {.changed = changed};
    static const struct stream_ops direct = {
        .changed = changed, .fetch = fetch, .deliver = deliver};
    struct world *world = end->pair->world;
    struct flow *flow = calloc(1, sizeof *flow);
    require(world, flow != NULL, "out of memory");
    flow->end = end;
    flow->operation = operation;
    flow->done = operation->start;
    flow->sends = is_client(end) == (operation->kind == UPLOAD);
    flow->has_own_buffer = one_in(world, 2);
    flow->acts_in_callback = one_in(world, 2);
    flow->has_work = true;
    list_append(&end->flows, &flow->node);
    stream_open(&flow->stream, &end->mux, (uint32_t)(operation - end->pair->operations) + 1,
                flow->sends ? STREAM_SENDS : STREAM_RECEIVES, operation->start,
                flow->has_own_buffer ? &direct : &buffered);
}

/* ---- Requests and replies ---- */

static uint64_t send_about(struct end *end, const char *op, const struct operation *operation)
{
    static char padding[100 * KIB];
    struct world *world = end->pair->world;
    size_t len = any_size(world, one_in(world, 40) ? sizeof padding : 200);
    struct buf members = {0};
    json_put_u64(&members, "index", (uint64_t)(operation - end->pair->operations));
    json_put_string(&members, "padding", memset(padding, 'x', len), len);
    uint64_t seq = mux_send(&end->mux, op, &members);
    require(world, seq != 0, "a message was refused");
    buf_free(&members);
    return seq;
}

static void plan_stream(struct world *world, struct operation *operation)
{
    uint64_t size = one_in(world, 5) ? below(world, 6 * WINDOW_MIN) : any_size(world, 9000) - 1;
    operation->kind = one_in(world, 2) ? UPLOAD : DOWNLOAD;
    operation->opens_on_reply = one_in(world, 3);
    operation->start = one_in(world, 2) ? 0 : any_size(world, (uint64_t)1 << 50);
    operation->end = operation->start + size;
    if (size > 0 && one_in(world, 6)) {
        operation->quitter = one_in(world, 2) ? SENDER : RECEIVER;
        operation->quit_at = operation->start + below(world, size);
    }
}

static void issue(struct pair *pair)
{
    struct operation *operation = &pair->operations[pair->issued++];
    if (one_in(pair->world, 2))
        plan_stream(pair->world, operation);
    operation->seq = send_about(&pair->client, "request", operation);
    if (operation->kind != CALL && !operation->opens_on_reply)
        open_flow(&pair->client, operation);
}

/* A caller gives up on a request that has had no reply. */
static void withdraw_any(struct pair *pair)
{
    struct operation *operation = &pair->operations[below(pair->world, pair->issued)];
    if (operation->kind == CALL && operation->replies == 0) {
        operation->withdrawn = true;
        outbox_withdraw(&pair->client.mux.outbox, operation->seq);
    }
}

static void send_reply(struct pair *pair, struct operation *operation)
{
    operation->owed_reply = false;
    operation->reply_rank = pair->replies_sent++;
    send_about(&pair->bridge, "reply", operation);
}

static void take_request(struct pair *pair, size_t index)
{
    struct world *world = pair->world;
    struct operation *operation = &pair->operations[index];
    require(world, ++operation->runs == 1, "an operation ran twice");
    while (pair->next_to_run < index && pair->operations[pair->next_to_run].withdrawn)
        pair->next_to_run++;
    require(world, index == pair->next_to_run++, "an operation was skipped or ran out of order");
    world->tally->operations++;

    if (operation->kind != CALL)
        open_flow(&pair->bridge, operation);
    operation->owed_reply = true;
    if (operation->opens_on_reply || one_in(world, 2))
        send_reply(pair, operation);
}

static void take_reply(struct pair *pair, struct operation *operation)
{
    require(pair->world, ++operation->replies == 1, "a reply came twice");
    require(pair->world, operation->reply_rank == pair->replies_seen++,
            "a reply came out of order");
    if (operation->opens_on_reply)
        open_flow(&pair->client, operation);
}

void workload_message(struct mux *mux, uint64_t seq, struct json message)
{
    struct end *end = CONTAINER_OF(mux, struct end, mux);
    struct pair *pair = end->pair;
    uint64_t index = json_u64_or(json_get(message, "index"), UINT64_MAX);
    require(pair->world, seq > 0 && index < pair->issued, "a message came that was never sent");
    if (is_client(end))
        take_reply(pair, &pair->operations[index]);
    else
        take_request(pair, index);
}

void workload_turn(struct end *end)
{
    struct pair *pair = end->pair;
    struct world *world = pair->world;
    if (is_client(end) && pair->issued < pair->planned && one_in(world, 3))
        issue(pair);
    if (is_client(end) && pair->issued > 0 && !end->mux.connected && one_in(world, 8))
        withdraw_any(pair);
    for (size_t i = 0; i < pair->issued && !is_client(end); i++)
        if (pair->operations[i].owed_reply && one_in(world, 3))
            send_reply(pair, &pair->operations[i]);
    LIST_EACH (struct flow, flow, &end->flows, node)
        if (flow->has_work && (world->calm || one_in(world, 2)))
            work(flow);
}

static bool is_done(const struct operation *operation)
{
    return operation->replies == operation->runs &&
           (operation->runs == 1 || operation->withdrawn) &&
           operation->ends_closed == (operation->kind == CALL ? 0 : 2);
}

bool workload_is_done(const struct pair *pair)
{
    for (size_t i = 0; i < pair->planned; i++)
        if (!is_done(&pair->operations[i]))
            return false;
    return pair->client.mux.outbox.bytes == 0 && pair->bridge.mux.outbox.bytes == 0;
}
