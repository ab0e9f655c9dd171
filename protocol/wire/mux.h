/* One end of a client's conversation with a bridge, which outlives any one connection. Both ends
 * run this same code. It numbers control messages and keeps them until they are acknowledged, so
 * each is delivered once and in order; it carries the streams; and it watches the link's pulse.
 *
 * It does no I/O. The transport feeds it frames and the time, polls it for frames to send, and
 * calls mux_advance() when mux_timeout() has passed. Times are in milliseconds.
 *
 * The mux owns its queued messages, but not its streams. No callback may free the mux. */
#ifndef PROTOCOL_WIRE_MUX_H
#define PROTOCOL_WIRE_MUX_H

#include "protocol/wire/mux_state.h"
#include "protocol/wire/stream.h"
#include "protocol/wire/wire.h"

/* A binary frame: kind, three zero bytes, stream id, offset; credit adds `consumed` and `limit`. */
enum { MUX_DATA = 1, MUX_CREDIT = 2 };
enum { MUX_AT_STREAM = 4, MUX_AT_OFFSET = 8, MUX_AT_CONSUMED = 16, MUX_AT_LIMIT = 24 };
#define STREAM_HEADER_LEN 16

/* The link counts as dead after this many ping intervals of silence. */
#define MUX_SILENT_PINGS 3

enum frame_kind { FRAME_TEXT, FRAME_BINARY, FRAME_PING, FRAME_PONG };

/* A WebSocket message or, unless it is both first and last, a piece of one. */
struct frame {
    enum frame_kind kind;
    const uint8_t *data;
    size_t len;
    bool first, last;
};

void mux_init(struct mux *mux, const struct mux_ops *ops, struct budget *budget,
              uint64_t ping_interval, uint64_t clock);
/* Drops all messages, and closes every stream as if the peer had done so with `why`. The mux is
 * then disconnected, holds no memory, and can begin a new conversation. */
void mux_reset(struct mux *mux, const struct fault *why);

/* A new connection carries the conversation on, or the present one is gone. */
void mux_connect(struct mux *mux);
void mux_disconnect(struct mux *mux);

struct stream *mux_find_stream(struct mux *mux, uint32_t id);

/* Takes a frame, in pieces of any size; a pong must be whole. Returns NULL, or how the peer broke
 * the protocol, after which the transport closes the connection. */
const char *mux_feed(struct mux *mux, const struct frame *frame);
/* Builds the next frame in `space`, of at least 64 bytes. False if there is nothing to send. */
bool mux_poll(struct mux *mux, uint8_t *space, size_t size, struct frame *frame);

/* Call before feeding and when the timeout has passed, with any clock that counts milliseconds. */
void mux_advance(struct mux *mux, uint64_t clock);
uint64_t mux_timeout(const struct mux *mux);

/* For how long, while this end was running, the peer has not been heard from. */
static inline uint64_t mux_silence(const struct mux *mux)
{
    return mux->now - mux->heard_at;
}

static inline bool mux_is_dead(const struct mux *mux)
{
    return mux_silence(mux) >= MUX_SILENT_PINGS * mux->ping_interval;
}

#endif
