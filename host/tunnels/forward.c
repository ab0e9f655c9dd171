/* gw_forward: tunnels joined to sockets of the host, whichever side listens. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/link/access.h"
#include "host/tunnels/socket.h"
#include "host/tunnels/tunnel.h"

#define CONNECTIONS_MAX 256 /* further callers wait in the listening socket's queue */
#define REST_MS         100
#define LOOPBACK_V4     "127.0.0.1"
#define LOOPBACK_V6     "::1"

struct gw_forward {
    gw_client *client;
    char address[64]; /* empty for loopback */
    uint16_t local_port, remote_port;

    struct tunnel_listener *remote; /* it listens, or else `local` does */
    struct tcp_socket local;
    uv_timer_t rest;
    struct list connections;
    size_t connection_count;
};

struct forwarded_connection {
    struct list node;
    gw_forward *forward;
    struct host_tunnel tunnel;
    struct tcp_socket socket;
    enum { IDLE, DIALLING, DIALLING_IPV6, CARRYING } state;
};

/* ---- A connection ---- */

static void destroy(struct forwarded_connection *connection, const struct fault *why)
{
    gw_forward *forward = connection->forward;
    tunnel_close(&connection->tunnel, why);
    tcp_close(&connection->socket, why != NULL);
    list_remove(&connection->node);
    free(connection);
    forward->connection_count--;
    tcp_want(&forward->local, true, false);
}

static void break_off(struct host_tunnel *tunnel)
{
    struct fault why;
    fault_set(&why, FAULT_CLOSED, "the connection was broken off");
    destroy(CONTAINER_OF(tunnel, struct forwarded_connection, tunnel), &why);
}

static int socket_of(struct duplex *duplex)
{
    return CONTAINER_OF(duplex, struct forwarded_connection, tunnel.duplex)->socket.fd;
}

static ptrdiff_t receive(struct duplex *duplex, void *out, size_t len)
{
    ssize_t count = recv(socket_of(duplex), out, len, 0);
    return count < 0 ? -errno : count;
}

static ptrdiff_t transmit(struct duplex *duplex, const void *data, size_t len)
{
    ssize_t count = send(socket_of(duplex), data, len, MSG_NOSIGNAL);
    return count < 0 ? -errno : count;
}

static void half_close(struct duplex *duplex)
{
    (void)shutdown(socket_of(duplex), SHUT_WR); /* if it is broken, reading will say so */
}

static void pump(struct forwarded_connection *connection)
{
    static const struct duplex_socket socket = {receive, transmit, half_close};
    struct duplex_wish wish =
        duplex_pump(&connection->tunnel.duplex, &socket, &connection->forward->client->budget);
    if (wish.state == DUPLEX_OPEN)
        tcp_want(&connection->socket, wish.to_read, wish.to_write);
    else if (wish.state == DUPLEX_FINISHED)
        destroy(connection, NULL);
    else
        break_off(&connection->tunnel);
}

static int dial(struct forwarded_connection *connection, const char *host)
{
    const gw_forward *forward = connection->forward;
    tcp_close(&connection->socket, false);
    return tcp_dial(&connection->socket, forward->client->loop, host, forward->local_port);
}

/* A server that binds "localhost" may have been given either loopback address. */
static void on_dial_failed(struct forwarded_connection *connection, int error)
{
    const gw_forward *forward = connection->forward;
    if (error == ECONNREFUSED && !forward->address[0] && connection->state == DIALLING) {
        connection->state = DIALLING_IPV6;
        if (dial(connection, LOOPBACK_V6) == 0)
            return;
    }
    loop_log(forward->client->loop, GW_LOG_WARNING, "cannot connect to port %u here: %s",
             forward->local_port, strerror(error));
    break_off(&connection->tunnel);
}

static void on_socket(struct tcp_socket *socket)
{
    struct forwarded_connection *connection =
        CONTAINER_OF(socket, struct forwarded_connection, socket);
    int error = connection->state == CARRYING ? 0 : tcp_dial_result(socket);
    if (!duplex_take_connect_result(&connection->tunnel.duplex, error)) {
        on_dial_failed(connection, error);
        return;
    }
    connection->state = CARRYING;
    pump(connection);
}

static void on_tunnel(struct host_tunnel *tunnel)
{
    struct forwarded_connection *connection =
        CONTAINER_OF(tunnel, struct forwarded_connection, tunnel);
    const gw_forward *forward = connection->forward;
    if (fault_is_set(&tunnel->refusal)) {
        loop_log(forward->client->loop, GW_LOG_WARNING, "%s", tunnel->refusal.message);
        break_off(tunnel);
    } else if (connection->state == CARRYING) {
        pump(connection);
    } else if (connection->state == IDLE) {
        connection->state = DIALLING;
        int error = dial(connection, forward->address[0] ? forward->address : LOOPBACK_V4);
        if (error)
            on_dial_failed(connection, error);
    }
}

static struct host_tunnel *new_connection(void *forward)
{
    struct forwarded_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->forward = forward;
    connection->tunnel.changed = on_tunnel;
    connection->socket.ready = on_socket;
    list_append(&connection->forward->connections, &connection->node);
    connection->forward->connection_count++;
    return &connection->tunnel;
}

/* ---- Listening here ---- */

static void end_rest(uv_timer_t *timer)
{
    tcp_want(&CONTAINER_OF(timer, gw_forward, rest)->local, true, false);
}

/* False if we are short of something: the caller stays in its queue, and would spin the loop. */
static bool take_caller(gw_forward *forward)
{
    struct host_tunnel *tunnel =
        forward->connection_count < CONNECTIONS_MAX ? new_connection(forward) : NULL;
    if (!tunnel)
        return false;
    struct forwarded_connection *connection =
        CONTAINER_OF(tunnel, struct forwarded_connection, tunnel);
    int error = tcp_accept(&connection->socket, &forward->local);
    if (error || tunnel_connect(tunnel, forward->client, forward->remote_port, NULL)) {
        break_off(tunnel);
        return !error || error == EAGAIN || error == ECONNABORTED;
    }
    connection->state = CARRYING;
    pump(connection);
    return true;
}

static void on_caller(struct tcp_socket *local)
{
    gw_forward *forward = CONTAINER_OF(local, gw_forward, local);
    if (take_caller(forward))
        return;
    tcp_want(local, false, false);
    uv_timer_start(&forward->rest, end_rest, REST_MS, 0);
}

static gw_code listen_here(gw_forward *forward, gw_error *error)
{
    const char *host = forward->address[0] ? forward->address : LOOPBACK_V4;
    gw_code code = client_require(forward->client, "tunnel.connect", error);
    if (code)
        return code;
    forward->local.ready = on_caller;
    int number = tcp_listen(&forward->local, forward->client->loop, host, &forward->local_port);
    if (number == EADDRINUSE)
        return fail(error, GW_ERR_EXISTS,
                    "port %u is already in use here; choose another (0 picks a free one)",
                    forward->local_port);
    if (number)
        return fail_errno(error, number, "cannot listen on %s port %u", host, forward->local_port);
    tcp_want(&forward->local, true, false);
    return GW_OK;
}

/* ---- Listening in the sandbox ---- */

static gw_code listen_as(gw_forward *forward, const char *name, uint16_t port, gw_error *error)
{
    static const struct listener_ops ops = {new_connection, break_off, CONNECTIONS_MAX};
    const struct listener_options options = {
        .name = name, .port = port, .ops = &ops, .owner = forward};
    return listener_open(forward->client, &options, &forward->remote, error);
}

/* Has the bridge pick one, and gives it back at once, since its name is not yet the right one. */
static gw_code pick_remote_port(gw_forward *forward, gw_error *error)
{
    char name[sizeof "forward/" + WIRE_ID_LEN] = "forward/";
    gw_code code = random_hex(name + strlen(name), WIRE_ID_LEN / 2, error);
    if (code || (code = listen_as(forward, name, 0, error)))
        return code;
    forward->remote_port = forward->remote->port;
    listener_close(forward->remote, false);
    forward->remote = NULL;
    return GW_OK;
}

/* The name follows from the port, so that a forward whose host has died can be taken over. */
static gw_code listen_there(gw_forward *forward, gw_error *error)
{
    gw_code code = forward->remote_port ? GW_OK : pick_remote_port(forward, error);
    char name[sizeof "forward/65535"];
    (void)snprintf(name, sizeof name, "forward/%u", forward->remote_port);
    return code ? code : listen_as(forward, name, forward->remote_port, error);
}

/* ---- The handle ---- */

static gw_code check_options(const gw_forward_options *options, gw_error *error)
{
    const char *address = options->local_address;
    if (options->flags & ~GW_FORWARD_REVERSE)
        return fail(error, GW_ERR_UNSUPPORTED, "a flag needs a later release of the library");
    if (address && (strlen(address) >= sizeof((gw_forward){0}.address) || !tcp_is_address(address)))
        return fail(error, GW_ERR_INVALID,
                    "\"%.80s\" is not a numeric address such as 127.0.0.1 or ::1", address);
    if (!(options->flags & GW_FORWARD_REVERSE ? options->local_port : options->remote_port))
        return fail(error, GW_ERR_INVALID, "only the port that listens may be 0");
    return GW_OK;
}

gw_code gw_forward_open(gw_client *client, const gw_forward_options *options, gw_forward **forward,
                        gw_error *error)
{
    *forward = NULL;
    gw_forward_options copy;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code || (code = check_options(&copy, error)) ||
        (code = loop_admit(client->loop, NULL, error)))
        return code;
    gw_forward *made = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (gw_forward){
        .client = client, .local_port = copy.local_port, .remote_port = copy.remote_port};
    if (copy.local_address)
        memcpy(made->address, copy.local_address, strlen(copy.local_address));
    list_init(&made->connections);
    uv_timer_init(&client->loop->uv, &made->rest);

    code = copy.flags & GW_FORWARD_REVERSE ? listen_there(made, error) : listen_here(made, error);
    if (code)
        gw_forward_close(made);
    else
        *forward = made;
    return code;
}

uint16_t gw_forward_port(const gw_forward *forward)
{
    return forward->remote ? forward->remote->port : forward->local_port;
}

static bool has_lost_port(void *arg)
{
    const gw_forward *forward = arg;
    return forward->remote && forward->remote->failure.code;
}

gw_code gw_forward_run(gw_forward *forward, int timeout_ms, gw_error *error)
{
    gw_code code = client_wait(forward->client, has_lost_port, forward, timeout_ms, error);
    return code ? code : fail_as(error, &forward->remote->failure);
}

static void free_forward(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, gw_forward, rest));
}

void gw_forward_close(gw_forward *forward)
{
    if (!forward || !loop_may_free(forward->client->loop, forward))
        return;
    tcp_close(&forward->local, false);
    listener_close(forward->remote, false);
    LIST_EACH (struct forwarded_connection, connection, &forward->connections, node)
        break_off(&connection->tunnel);
    client_flush(forward->client);
    uv_close((uv_handle_t *)&forward->rest, free_forward);
}
