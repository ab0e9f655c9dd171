#include "bridge/tunnels/tunnel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "bridge/os/tcp.h"

#define TUNNELS_MAX 1024

static size_t tunnel_count;

/* ---- The end ---- */

static void destroy(struct tunnel *tunnel, const struct fault *fault)
{
    duplex_close(&tunnel->duplex, fault);
    poller_close(&tunnel->socket);
    list_remove(&tunnel->node);
    tunnel_count--;
    free(tunnel);
}

void tunnel_abort(struct tunnel *tunnel, const struct fault *fault)
{
    static const struct linger reset = {.l_onoff = 1};
    if (tunnel->is_carrying)
        (void)setsockopt(tunnel->socket.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    else
        reply_fault(&tunnel->rpc, fault);
    destroy(tunnel, fault);
}

static void break_off(struct tunnel *tunnel)
{
    struct fault fault;
    fault_set(&fault, FAULT_CLOSED, "the connection was broken off");
    tunnel_abort(tunnel, &fault);
}

/* ---- Carrying ---- */

static int socket_of(struct duplex *duplex)
{
    return CONTAINER_OF(duplex, struct tunnel, duplex)->socket.fd;
}

static ptrdiff_t read_socket(struct duplex *duplex, void *out, size_t len)
{
    ssize_t got = read(socket_of(duplex), out, len);
    return got < 0 ? -errno : got;
}

static ptrdiff_t write_socket(struct duplex *duplex, const void *data, size_t len)
{
    ssize_t sent = write(socket_of(duplex), data, len);
    return sent < 0 ? -errno : sent;
}

static void end_writing(struct duplex *duplex)
{
    (void)shutdown(socket_of(duplex), SHUT_WR); /* if it is broken, reading will say so */
}

static void pump(struct tunnel *tunnel)
{
    static const struct duplex_socket socket = {read_socket, write_socket, end_writing};
    struct duplex_wish wish = duplex_pump(&tunnel->duplex, &socket, &bridge.budget);
    if (wish.state == DUPLEX_BROKEN)
        break_off(tunnel);
    else if (wish.state == DUPLEX_FINISHED)
        destroy(tunnel, NULL);
    else
        poller_want(&tunnel->socket,
                    (wish.to_read ? UV_READABLE : 0) | (wish.to_write ? UV_WRITABLE : 0));
}

static void on_socket(struct poller *poller)
{
    pump(CONTAINER_OF(poller, struct tunnel, socket));
}

static void begin_carrying(struct tunnel *tunnel)
{
    tunnel->socket.ready = on_socket;
    tunnel->is_carrying = true;
    reply(&tunnel->rpc, NULL);
    pump(tunnel);
}

void tunnel_carry(struct tunnel *tunnel, int fd)
{
    struct fault fault;
    if (poller_open(&tunnel->socket, fd, on_socket)) {
        begin_carrying(tunnel);
        return;
    }
    fault_set_errno(&fault, errno, "cannot take a connection");
    tunnel_abort(tunnel, &fault);
}

/* ---- The beginning ---- */

static void on_streams(struct tunnel *tunnel)
{
    if (tunnel->is_carrying)
        pump(tunnel);
    else if (tunnel->duplex.in.peer_closed || tunnel->duplex.out.peer_closed)
        break_off(tunnel);
    else if (tunnel->stirred)
        tunnel->stirred(tunnel);
}

static void on_in(struct stream *stream)
{
    on_streams(CONTAINER_OF(stream, struct tunnel, duplex.in));
}

static void on_out(struct stream *stream)
{
    on_streams(CONTAINER_OF(stream, struct tunnel, duplex.out));
}

struct tunnel *tunnel_new(const struct rpc *rpc, struct json args)
{
    static const struct stream_ops in_ops = {.changed = on_in}, out_ops = {.changed = on_out};
    struct fault fault;
    struct tunnel *tunnel =
        allocate_within(sizeof *tunnel, tunnel_count, TUNNELS_MAX, "tunnels", &fault);
    if (!tunnel) {
        reply_fault(rpc, &fault);
        return NULL;
    }
    tunnel_count++;
    tunnel->rpc = *rpc;
    struct duplex *duplex = &tunnel->duplex;
    if (rpc_open_stream(rpc, args, "up", &duplex->in, STREAM_RECEIVES, 0, &in_ops, &fault) &&
        rpc_open_stream(rpc, args, "down", &duplex->out, STREAM_SENDS, 0, &out_ops, &fault))
        return tunnel;
    tunnel_abort(tunnel, &fault);
    return NULL;
}

/* ---- Connecting ---- */

static void on_connected(struct poller *poller);

static bool dial(struct tunnel *tunnel)
{
    poller_close(&tunnel->socket);
    int fd = tcp_dialling_socket(tunnel->tries_ipv6 ? "::1" : "127.0.0.1", tunnel->port);
    if (fd < 0 || !poller_open(&tunnel->socket, fd, on_connected))
        return false;
    poller_want(&tunnel->socket, UV_WRITABLE);
    return true;
}

/* A server that binds "localhost" may have been given either loopback address. */
static void on_dial_failed(struct tunnel *tunnel, int error)
{
    if (error == ECONNREFUSED && !tunnel->tries_ipv6) {
        tunnel->tries_ipv6 = true;
        if (dial(tunnel))
            return;
    }
    struct fault fault;
    if (tunnel->tries_ipv6)
        fault_set(&fault, FAULT_NOT_FOUND, "nothing listens on port %u in the sandbox",
                  tunnel->port);
    else
        fault_set_errno(&fault, error, "cannot connect to port %u in the sandbox", tunnel->port);
    tunnel_abort(tunnel, &fault);
}

static void on_connected(struct poller *poller)
{
    struct tunnel *tunnel = CONTAINER_OF(poller, struct tunnel, socket);
    int error = 0;
    socklen_t len = sizeof error;
    if (getsockopt(poller->fd, SOL_SOCKET, SO_ERROR, &error, &len) < 0)
        error = errno;
    if (duplex_take_connect_result(&tunnel->duplex, error))
        begin_carrying(tunnel);
    else
        on_dial_failed(tunnel, error);
}

void tunnel_dial(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    uint64_t port = 0;
    if (!arg_required(args, "port", &fault) || !arg_u64(args, "port", UINT16_MAX, &port, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct tunnel *tunnel = tunnel_new(rpc, args);
    if (!tunnel)
        return;
    tunnel->port = (uint16_t)port;
    if (!dial(tunnel))
        on_dial_failed(tunnel, errno);
}
