/* One WebSocket connection, from dialling to its end. A transport carries its bytes.
 * The owner holds it until it calls websocket_close(), or is told that it has ended. */
#ifndef HOST_LINK_WEBSOCKET_H
#define HOST_LINK_WEBSOCKET_H

#include "host/link/transport.h"
#include "protocol/wire/mux.h"

struct websocket;

struct websocket_ops {
    /* A frame, or a piece of one. Pings are answered for you. May close the socket. */
    void (*receive)(void *user, const struct frame *frame);
    /* As mux_poll(). */
    bool (*poll)(void *user, uint8_t *space, size_t size, struct frame *frame);
    /* It could not be made, or has broken. The socket is already closed. */
    void (*ended)(void *user, const struct refusal *why);
};

/* Each line of `headers` ends in CRLF. */
gw_code websocket_open(gw_loop *loop, const struct destination *to, const char *headers,
                       const struct websocket_ops *ops, void *user, struct websocket **socket,
                       gw_error *error);
/* Polls for frames, and sends as many as it can without waiting. May end the socket. */
void websocket_flush(struct websocket *socket);
/* For one that has not answered, or NULL. */
void websocket_explain_silence(struct websocket *socket, struct refusal *why);
void websocket_close(struct websocket *socket);

#endif
