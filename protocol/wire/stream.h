/* A one-way flow of bytes within a mux: addressed by offset, paced by credit, and resumed after a
 * reconnect without its owner noticing.
 *
 * The owner embeds the stream, zeroed, and must call stream_close() before freeing it. It may read
 * the fields above "private" at any time. By default the stream buffers for itself: use
 * stream_write() or stream_read(). An owner that already holds the bytes, or has somewhere better
 * to put them, supplies `fetch` or `deliver` instead. */
#ifndef PROTOCOL_WIRE_STREAM_H
#define PROTOCOL_WIRE_STREAM_H

#include "protocol/base/fault.h"
#include "protocol/base/list.h"
#include "protocol/base/ring.h"

struct mux;
struct stream;

enum stream_direction { STREAM_SENDS, STREAM_RECEIVES };

/* Each is optional, and may close and free the stream. None may block or run the loop. */
struct stream_ops {
    /* Data, credit, the end or the peer's close has arrived. */
    void (*changed)(struct stream *stream);
    /* Sending: copies up to `len` bytes from `offset`, which after a reconnect may go back as far
     * as `consumed`. Returns 0 if there are none now (call stream_wake() when there are), and must
     * if it closed the stream. */
    size_t (*fetch)(struct stream *stream, uint64_t offset, void *out, size_t len);
    /* Receiving: takes the next bytes, in place of `changed`. Call stream_consume() once they
     * take no more room. */
    void (*deliver)(struct stream *stream, const uint8_t *data, size_t len);
};

struct stream {
    uint32_t id;
    uint64_t consumed; /* the receiver is done with all before this */
    uint64_t position; /* the next byte to be sent, or to be received */
    uint64_t limit;    /* the credit: no byte from here on may be sent yet */
    uint64_t end;      /* the final size, once `has_end` */
    bool has_end;
    bool peer_closed;   /* nothing more will move; what was buffered can still be read */
    struct fault fault; /* why the peer closed, if it gave a reason */
    struct ring ring;   /* the stream's own buffer */

    /* private */
    struct mux *mux; /* NULL when not open */
    const struct stream_ops *ops;
    enum stream_direction direction;
    struct list in_mux, in_queue;
    uint64_t furthest;    /* that `position` has been: the receiver may hold all before it */
    uint64_t began_at;    /* when the byte at offset 0 was first sent */
    uint64_t reported;    /* what the sender was last told of `consumed` */
    bool awaits_credit;   /* after a reconnect, the receiver says where to go on from */
    size_t window_share;  /* the window is WINDOW_MIN and this much of the budget, */
    size_t window_needed; /* or this if it is more */
    size_t window_wanted;
    unsigned caution; /* samples to go before the window may double again */
    uint64_t sample_time, sample_offset, sample_limit;
};

/* Both ends open a stream under one id, at one offset: the client as it sends the request that
 * names the id (or as the reply arrives, if that tells the offset), the bridge as it handles it. */
void stream_open(struct stream *stream, struct mux *mux, uint32_t id,
                 enum stream_direction direction, uint64_t offset, const struct stream_ops *ops);
/* Tells the peer, with `why` if it failed, and frees the buffer. A sender that closes abandons
 * what is not yet received, so it normally calls stream_end() and waits for the receiver to close.
 * Harmless on a stream that is not open. */
void stream_close(struct stream *stream, const struct fault *why);

static inline bool stream_is_open(const struct stream *stream)
{
    return stream->mux != NULL;
}

/* Sending. stream_room() is how much it is useful to write now. stream_write() takes all that it
 * is given, and fails only for want of memory. */
size_t stream_room(const struct stream *stream);
bool stream_write(struct stream *stream, const void *data, size_t len);
void stream_wake(struct stream *stream);
void stream_end(struct stream *stream, uint64_t size);
/* The bytes that the receiver has taken in each millisecond, of an open stream that began at
 * offset 0. No buffer on the way can inflate it. */
uint64_t stream_rate(const struct stream *stream);

/* Receiving. stream_read() copies and consumes; or look into `ring`, then call stream_consume(). */
size_t stream_read(struct stream *stream, void *out, size_t len);
void stream_consume(struct stream *stream, uint64_t offset);
/* The window tunes itself. This asks for at least `size`, as far as the budget allows. */
void stream_want_window(struct stream *stream, size_t size);
/* For a reader who can consume nothing until `size` bytes are there: the window is at least that
 * from now on, even if other streams hold the whole budget. */
void stream_need_window(struct stream *stream, size_t size);

/* Every byte up to the end has arrived. */
static inline bool stream_is_complete(const struct stream *stream)
{
    return stream->has_end && stream->position >= stream->end;
}

/* ---- For the mux alone ---- */

/* What the peer said. Those that return a string return NULL or the violation. */
const char *stream_got_data(struct stream *stream, uint64_t offset, const uint8_t *data,
                            size_t len);
const char *stream_got_credit(struct stream *stream, uint64_t received, uint64_t consumed,
                              uint64_t limit);
const char *stream_got_end(struct stream *stream, uint64_t size);
void stream_got_close(struct stream *stream, uint64_t consumed, const struct fault *why);

void stream_connected(struct stream *stream);
void stream_disconnected(struct stream *stream);

/* Moves a receiver's limit on as far as its window allows. */
void stream_grant(struct stream *stream);
/* Copies what a sender may send now, and returns how much. After 0 the stream may be gone. */
size_t stream_produce(struct stream *stream, uint8_t *out, size_t size);

#endif
