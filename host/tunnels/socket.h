/* A non-blocking TCP socket of the host, on the loop. Its owner embeds it, zeroed, and may free it
 * as soon as it is closed, even from its own callback. Functions that return an int give 0 or an
 * errno value: EAFNOSUPPORT if `host` is no numeric address. */
#ifndef HOST_TUNNELS_SOCKET_H
#define HOST_TUNNELS_SOCKET_H

#include "host/core/loop.h"

struct tcp_socket {
    int fd;
    void (*ready)(struct tcp_socket *tcp); /* set it first; also runs on an error */

    /* private */
    uv_poll_t *poll; /* NULL when closed */
    int events;
};

bool tcp_is_address(const char *host);
/* A *port of 0 is replaced by the one that was picked. */
int tcp_listen(struct tcp_socket *tcp, gw_loop *loop, const char *host, uint16_t *port);
int tcp_accept(struct tcp_socket *tcp, const struct tcp_socket *listener);
/* Takes a stream socket of any family, and closes it if it fails. */
int tcp_adopt(struct tcp_socket *tcp, gw_loop *loop, int fd);
/* The socket is ready once tcp_dial_result() can tell the outcome. */
int tcp_dial(struct tcp_socket *tcp, gw_loop *loop, const char *host, uint16_t port);
int tcp_dial_result(const struct tcp_socket *tcp);

static inline bool tcp_is_open(const struct tcp_socket *tcp)
{
    return tcp->poll != NULL;
}

/* These two do nothing to a closed socket. */
void tcp_want(struct tcp_socket *tcp, bool to_read, bool to_write);
void tcp_close(struct tcp_socket *tcp, bool reset);

#endif
