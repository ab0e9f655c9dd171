#include "host/tunnels/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

static const int on = 1;

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t len;
};

static bool read_address(const char *host, uint16_t port, struct address *address)
{
    address->len = sizeof address->v4;
    if (uv_ip4_addr(host, port, &address->v4) == 0)
        return true;
    address->len = sizeof address->v6;
    return uv_ip6_addr(host, port, &address->v6) == 0;
}

bool tcp_is_address(const char *host)
{
    struct address address;
    return read_address(host, 0, &address);
}

/* Takes `fd`, or the failure to make it. libuv makes it non-blocking. */
static int adopt(struct tcp_socket *tcp, uv_loop_t *loop, int fd)
{
    if (fd < 0)
        return errno;
    uv_poll_t *poll = malloc(sizeof *poll);
    int error = !poll                                ? ENOMEM
                : fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? errno
                                                     : -uv_poll_init_socket(loop, poll, fd);
    if (error) {
        free(poll);
        close(fd);
        return error;
    }
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    poll->data = tcp;
    *tcp = (struct tcp_socket){.fd = fd, .ready = tcp->ready, .poll = poll};
    return 0;
}

int tcp_adopt(struct tcp_socket *tcp, gw_loop *loop, int fd)
{
    return adopt(tcp, &loop->uv, fd);
}

static int open_for(struct tcp_socket *tcp, gw_loop *loop, const char *host, uint16_t port,
                    struct address *address)
{
    if (!read_address(host, port, address))
        return EAFNOSUPPORT;
    return adopt(tcp, &loop->uv, socket(address->any.sa_family, SOCK_STREAM, 0));
}

int tcp_listen(struct tcp_socket *tcp, gw_loop *loop, const char *host, uint16_t *port)
{
    struct address address;
    int error = open_for(tcp, loop, host, *port, &address);
    if (error)
        return error;
    if (setsockopt(tcp->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(tcp->fd, &address.any, address.len) < 0 || listen(tcp->fd, SOMAXCONN) < 0 ||
        getsockname(tcp->fd, &address.any, &address.len) < 0)
        return errno;
    *port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return 0;
}

int tcp_accept(struct tcp_socket *tcp, const struct tcp_socket *listener)
{
    return adopt(tcp, listener->poll->loop, accept(listener->fd, NULL, NULL));
}

int tcp_dial(struct tcp_socket *tcp, gw_loop *loop, const char *host, uint16_t port)
{
    struct address address;
    int error = open_for(tcp, loop, host, port, &address);
    if (!error && connect(tcp->fd, &address.any, address.len) < 0 && errno != EINPROGRESS)
        return errno;
    tcp_want(tcp, false, true);
    return error;
}

int tcp_dial_result(const struct tcp_socket *tcp)
{
    int error = 0;
    socklen_t len = sizeof error;
    return getsockopt(tcp->fd, SOL_SOCKET, SO_ERROR, &error, &len) < 0 ? errno : error;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct tcp_socket *tcp = poll->data;
    if (status < 0)
        tcp->events = 0; /* libuv has stopped the handle */
    tcp->ready(tcp);
}

void tcp_want(struct tcp_socket *tcp, bool to_read, bool to_write)
{
    int events = (to_read ? UV_READABLE : 0) | (to_write ? UV_WRITABLE : 0);
    if (tcp->poll && events != tcp->events && uv_poll_start(tcp->poll, events, on_poll) == 0)
        tcp->events = events;
}

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

void tcp_close(struct tcp_socket *tcp, bool reset)
{
    const struct linger linger = {.l_onoff = reset};
    if (!tcp->poll)
        return;
    uv_close((uv_handle_t *)tcp->poll, free_poll);
    tcp->poll = NULL;
    (void)setsockopt(tcp->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
    close(tcp->fd);
}
