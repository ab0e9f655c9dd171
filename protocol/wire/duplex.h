/* A TCP connection carried by a pair of streams: the copying, half-close and failure that both ends
 * of a tunnel share. It does no I/O itself. The owner embeds it, zeroed, opens both streams, pumps
 * it whenever a stream or the socket has news, and must call duplex_close(). */
#ifndef PROTOCOL_WIRE_DUPLEX_H
#define PROTOCOL_WIRE_DUPLEX_H

#include "protocol/wire/budget.h"
#include "protocol/wire/stream.h"

struct duplex {
    struct stream in;  /* from the peer, for the socket */
    struct stream out; /* from the socket, for the peer */

    /* private */
    struct budget *budget;
    size_t share; /* `out` may buffer WINDOW_MIN and this much */
    bool in_is_done, socket_is_drained;
    int reset; /* the errno value that broke the socket, or 0 */
};

/* A non-blocking socket. `read` and `write` return a count or a negated errno value. */
struct duplex_socket {
    ptrdiff_t (*read)(struct duplex *duplex, void *out, size_t len);
    ptrdiff_t (*write)(struct duplex *duplex, const void *data, size_t len);
    void (*end_writing)(struct duplex *duplex);
};

struct duplex_wish {
    enum {
        DUPLEX_OPEN,
        DUPLEX_FINISHED, /* close the socket */
        DUPLEX_BROKEN,   /* reset it, so that a cut-off stream cannot pass for a whole one */
    } state;
    bool to_read, to_write;
};

/* Whether a socket did connect, given its SO_ERROR: it may have been answered and reset since. */
bool duplex_take_connect_result(struct duplex *duplex, int error);
/* Copies what can be copied now. `budget` bounds what is read ahead of the peer. */
struct duplex_wish duplex_pump(struct duplex *duplex, const struct duplex_socket *socket,
                               struct budget *budget);
void duplex_close(struct duplex *duplex, const struct fault *why);

#endif
