/* The transports at both ends, and the network between them. Like a real transport, an end looks at
 * its mux only when it was woken or its timer is due, so a lost wake-up shows as a failure. */
#include "tests/simulation/simulation.h"

#define HOUR_MS (60 * MINUTE_MS)

/* A frame on the wire: its kind, whether it is first and last, and its length. */
enum { AT_KIND, AT_FIRST, AT_LAST, AT_LEN, HEADER_LEN = AT_LEN + 4 };
/* The transport's own greeting, which tells the bridge whose connection this is. */
enum { KIND_HELLO = FRAME_PONG + 1 };

static uint8_t scratch[FRAME_MAX];

static void wake(struct mux *mux)
{
    CONTAINER_OF(mux, struct end, mux)->woken = true;
}

void network_init(struct end *end, struct budget *budget)
{
    static const struct mux_ops ops = {.message = workload_message, .wake = wake};
    struct world *world = end->pair->world;
    end->clock_skew = 1000 * HOUR_MS + below(world, HOUR_MS);
    mux_init(&end->mux, &ops, budget, world->ping_interval, end->clock_skew);
}

static void free_connection(struct connection *connection)
{
    ring_free(&connection->up.bytes);
    ring_free(&connection->down.bytes);
}

void network_free(struct pair *pair)
{
    for (size_t i = 0; i < CONNECTIONS_MAX; i++)
        free_connection(&pair->connections[i]);
}

/* ---- Connections ---- */

static struct wire *outgoing(const struct end *end)
{
    return is_client(end) ? &end->connection->up : &end->connection->down;
}

static void put_frame(struct end *end, const struct frame *frame)
{
    struct ring *bytes = &outgoing(end)->bytes;
    uint8_t header[HEADER_LEN] = {(uint8_t)frame->kind, frame->first, frame->last};
    store_u32(header + AT_LEN, (uint32_t)frame->len);
    require(end->pair->world,
            ring_add(bytes, header, sizeof header) && ring_add(bytes, frame->data, frame->len),
            "out of memory");
}

static void put_hello(struct end *end)
{
    put_frame(end, &(struct frame){.kind = (enum frame_kind)KIND_HELLO});
}

/* Lets any amount of what is under way still arrive. */
static void break_wire(struct world *world, struct wire *wire)
{
    uint64_t at = wire->bytes.start + below(world, ring_len(&wire->bytes) + 1);
    wire->breaks_at = min_u64(wire->breaks_at, one_in(world, 3) ? wire->bytes.end : at);
    wire->breaks_loudly = !one_in(world, 4);
}

static void hang_up(struct end *end)
{
    if (!end->connection)
        return;
    break_wire(end->pair->world, outgoing(end));
    end->connection = NULL;
    mux_disconnect(&end->mux);
}

/* A client may wait for the bridge's hello, or send its messages right behind its own. */
static void dial(struct pair *pair)
{
    struct world *world = pair->world;
    struct connection *connection;
    do
        connection = &pair->connections[below(world, CONNECTIONS_MAX)];
    while (connection == pair->bridge.connection);
    free_connection(connection);
    *connection = (struct connection){
        .up.breaks_at = UINT64_MAX,
        .down.breaks_at = UINT64_MAX,
        .awaits_bridge = true,
    };
    if (!world->calm && one_in(world, 6))
        connection->up.stalled_until = world->now + below(world, 8 * world->ping_interval);

    world->tally->connections++;
    pair->dialled_at = world->now;
    pair->client.connection = connection;
    put_hello(&pair->client);
    if (one_in(world, 2))
        mux_connect(&pair->client.mux);
}

/* The latest hello to arrive wins, even if the client has long given that connection up. */
static void take_hello(struct end *end, struct connection *connection)
{
    if (!is_client(end)) {
        end->pair->world->tally->late_connections += connection != end->pair->client.connection;
        hang_up(end);
        end->connection = connection;
        connection->awaits_bridge = false;
        put_hello(end);
    }
    if (!end->mux.connected)
        mux_connect(&end->mux);
}

/* ---- Sending and timers ---- */

static void advance(struct end *end)
{
    mux_advance(&end->mux, end->pair->world->now + end->clock_skew);
}

static void send_frames(struct end *end)
{
    struct world *world = end->pair->world;
    for (struct frame frame; world->calm || !one_in(world, 12);) {
        size_t size = one_in(world, 2) ? FRAME_MAX : 63 + any_size(world, FRAME_MAX - 63);
        if (!mux_poll(&end->mux, scratch, size, &frame)) {
            end->woken = false;
            return;
        }
        require(world, frame.len <= size, "a frame overran its space");
        put_frame(end, &frame);
    }
}

static void check_pulse(struct end *end)
{
    struct pair *pair = end->pair;
    uint64_t patience = MUX_SILENT_PINGS * pair->world->ping_interval;
    bool dead = end->mux.connected ? mux_is_dead(&end->mux)
                                   : pair->world->now >= pair->dialled_at + patience;
    if (dead && end->connection) {
        pair->world->tally->silent_deaths++;
        hang_up(end);
    }
}

bool network_turn(struct end *end)
{
    struct world *world = end->pair->world;
    if (world->now < end->frozen_until)
        return false;
    if (!end->woken)
        require(world, !mux_poll(&end->mux, scratch, FRAME_MAX, &(struct frame){0}),
                "there was something to send, but no wake-up");

    bool timer_due = world->now >= end->timer_at;
    if (timer_due) {
        advance(end);
        check_pulse(end);
    }
    if (is_client(end) && !end->connection)
        dial(end->pair);
    if (timer_due || end->woken)
        end->timer_at = world->now + mux_timeout(&end->mux);
    if (end->woken)
        send_frames(end);
    return true;
}

/* ---- Receiving ---- */

static size_t take_bytes(struct wire *wire, void *out, size_t len)
{
    ring_get(&wire->bytes, wire->bytes.start, out, len);
    ring_drop(&wire->bytes, wire->bytes.start + len);
    return len;
}

static void take_header(struct wire *wire)
{
    uint8_t header[HEADER_LEN];
    take_bytes(wire, header, sizeof header);
    wire->arriving = (struct frame){
        .kind = header[AT_KIND],
        .first = header[AT_FIRST],
        .last = header[AT_LAST],
        .len = load_u32(header + AT_LEN),
    };
    wire->has_header = true;
}

static void take_piece(struct end *reader, struct connection *connection, const struct frame *piece)
{
    if ((int)piece->kind == KIND_HELLO) {
        take_hello(reader, connection);
        return;
    }
    if (piece->kind == FRAME_PING)
        put_frame(reader, &(struct frame){FRAME_PONG, piece->data, piece->len, true, true});
    const char *violation = mux_feed(&reader->mux, piece);
    /* What a given-up connection says may be out of date, and closing it is then right. */
    require(reader->pair->world, !violation || connection != reader->pair->client.connection,
            violation);
    if (violation)
        hang_up(reader);
}

/* Hands over the next piece that lies before `until`. False if there is none. */
static bool deliver_piece(struct end *reader, struct connection *connection, struct wire *wire,
                          uint64_t until)
{
    if (!wire->has_header && until - wire->bytes.start >= HEADER_LEN)
        take_header(wire);
    struct frame piece = wire->arriving;
    piece.len = min_u64(piece.len, until - wire->bytes.start);
    bool partial = piece.len < wire->arriving.len;
    if (!wire->has_header || (partial && (piece.len == 0 || piece.kind >= FRAME_PING)))
        return false;

    piece.data = scratch;
    piece.last = piece.last && !partial;
    wire->arriving.len -= take_bytes(wire, scratch, piece.len);
    wire->arriving.first = false;
    wire->has_header = partial;
    take_piece(reader, connection, &piece);
    return true;
}

static bool reads(const struct end *reader, const struct connection *connection)
{
    return reader->connection == connection || (!is_client(reader) && connection->awaits_bridge);
}

void network_deliver(struct end *reader, struct connection *connection)
{
    struct world *world = reader->pair->world;
    struct wire *wire = is_client(reader) ? &connection->down : &connection->up;
    if (!reads(reader, connection) || world->now < reader->frozen_until ||
        world->now < wire->stalled_until)
        return;

    uint64_t until = min_u64(wire->bytes.end, wire->breaks_at);
    if (!world->calm && one_in(world, 2))
        until = min_u64(until, wire->bytes.start + any_size(world, FRAME_MAX));
    advance(reader);
    while (reads(reader, connection) && deliver_piece(reader, connection, wire, until))
        continue;
    if (until == wire->breaks_at && wire->breaks_loudly && reader->connection == connection) {
        world->tally->cuts_in_frames += wire->has_header;
        hang_up(reader);
    }
}

/* ---- Faults ---- */

static void spoil_connection(struct world *world, struct connection *connection)
{
    if (one_in(world, 4)) {
        struct wire *wire = one_in(world, 2) ? &connection->up : &connection->down;
        wire->stalled_until = world->now + any_size(world, 6 * world->ping_interval);
        world->tally->stalls++;
    } else if (one_in(world, 4)) {
        connection->down.breaks_at = connection->down.bytes.start;
        world->tally->lost_replies++;
    } else {
        break_wire(world, &connection->up);
        break_wire(world, &connection->down);
        world->tally->cuts++;
    }
}

void network_fault(struct pair *pair)
{
    struct world *world = pair->world;
    struct end *end = one_in(world, 2) ? &pair->client : &pair->bridge;
    if (one_in(world, 8)) {
        end->clock_skew += below(world, 2 * HOUR_MS) - HOUR_MS;
        world->tally->clock_jumps++;
    } else if (one_in(world, 12)) {
        end->frozen_until = world->now + any_size(world, 6 * world->ping_interval);
        end->clock_skew += one_in(world, 2) ? HOUR_MS : 0;
        world->tally->freezes++;
    } else if (end->connection) {
        spoil_connection(world, end->connection);
    }
}
