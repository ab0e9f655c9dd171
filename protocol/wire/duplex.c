#include "protocol/wire/duplex.h"

#include <errno.h>

#include "protocol/wire/wire.h"

#define READS_PER_TURN 4

static bool is_passing(ptrdiff_t result)
{
    return result == -EAGAIN || result == -EINTR;
}

/* ---- From the peer to the socket ---- */

static void refuse_input(struct duplex *duplex, int error)
{
    struct fault why;
    fault_set_errno(&why, error, "the connection takes no more");
    stream_close(&duplex->in, &why);
    duplex->in_is_done = true;
    /* A reset is reported once, and the next read would take it for a clean end. EPIPE, though,
     * means that a clean end came first. */
    if (error != EPIPE)
        duplex->reset = error;
}

/* True if the socket is full. */
static bool pump_in(struct duplex *duplex, const struct duplex_socket *socket)
{
    struct stream *in = &duplex->in;
    while (!duplex->in_is_done && ring_len(&in->ring) > 0) {
        struct span spans[2];
        ring_spans(&in->ring, in->consumed, ring_len(&in->ring), spans);
        ptrdiff_t len = socket->write(duplex, spans[0].data, spans[0].len);
        if (is_passing(len))
            return true;
        if (len < 0)
            refuse_input(duplex, (int)-len);
        else
            stream_consume(in, in->consumed + (size_t)len);
    }
    if (!duplex->in_is_done && stream_is_complete(in)) {
        socket->end_writing(duplex);
        stream_close(in, NULL);
        duplex->in_is_done = true;
    }
    return false;
}

/* ---- From the socket to the peer ---- */

/* What the peer will not take is read and dropped, or a program that writes before it reads would
 * never get to its answer. */
static size_t room_to_read(struct duplex *duplex, size_t most)
{
    const struct stream *out = &duplex->out;
    if (out->peer_closed)
        return most;
    size_t held = ring_len(&out->ring), wanted = min_u64(stream_room(out), most);
    budget_settle(duplex->budget, &duplex->share,
                  max_u64(duplex->share, excess(held + wanted, WINDOW_MIN)));
    return min_u64(wanted, excess(WINDOW_MIN + duplex->share, held));
}

static void release_if_idle(struct duplex *duplex)
{
    if (ring_len(&duplex->out.ring) > 0)
        return;
    ring_free(&duplex->out.ring);
    budget_settle(duplex->budget, &duplex->share, 0);
}

static void end_output(struct duplex *duplex, int error)
{
    duplex->socket_is_drained = true;
    if (error)
        refuse_input(duplex, error);
    else if (!duplex->reset)
        stream_end(&duplex->out, duplex->out.ring.end);
}

/* True if there is room for more. */
static bool pump_out(struct duplex *duplex, const struct duplex_socket *socket)
{
    uint8_t chunk[WINDOW_MIN];
    for (int i = 0; i < READS_PER_TURN && !duplex->socket_is_drained; i++) {
        size_t room = room_to_read(duplex, sizeof chunk);
        if (room == 0)
            return false;
        ptrdiff_t len = socket->read(duplex, chunk, room);
        if (is_passing(len))
            break;
        if (len <= 0)
            end_output(duplex, (int)-len);
        else if (!duplex->out.peer_closed && !stream_write(&duplex->out, chunk, (size_t)len))
            end_output(duplex, ENOMEM);
    }
    release_if_idle(duplex);
    return !duplex->socket_is_drained;
}

/* ---- Both ---- */

bool duplex_take_connect_result(struct duplex *duplex, int error)
{
    if (error == ECONNRESET)
        duplex->reset = error;
    return error == 0 || error == ECONNRESET || error == EPIPE;
}

struct duplex_wish duplex_pump(struct duplex *duplex, const struct duplex_socket *socket,
                               struct budget *budget)
{
    if (duplex->in.peer_closed && !stream_is_complete(&duplex->in))
        return (struct duplex_wish){.state = DUPLEX_BROKEN};
    duplex->budget = budget;
    struct duplex_wish wish = {.to_write = pump_in(duplex, socket)};
    wish.to_read = pump_out(duplex, socket);
    wish.to_write &= !duplex->in_is_done;

    /* What came before a reset is delivered ahead of it. */
    const struct stream *out = &duplex->out;
    if (duplex->reset && duplex->socket_is_drained &&
        (out->peer_closed || ring_len(&out->ring) == 0))
        wish.state = DUPLEX_BROKEN;
    else if (duplex->in_is_done && out->peer_closed)
        wish.state = DUPLEX_FINISHED;
    return wish;
}

void duplex_close(struct duplex *duplex, const struct fault *why)
{
    stream_close(&duplex->in, why);
    stream_close(&duplex->out, why);
    if (duplex->budget)
        budget_settle(duplex->budget, &duplex->share, 0);
}
