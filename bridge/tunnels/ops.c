#include "bridge/tunnels/ops.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "bridge/clients/clients.h"
#include "bridge/os/log.h"
#include "bridge/os/tcp.h"
#include "bridge/tunnels/tunnel.h"

#define LISTENERS_MAX 1024
#define LABEL_MAX     128 /* of a name or a cookie */

struct listener {
    struct list node;
    struct poller socket;
    uint16_t port;
    uint64_t epoch; /* of the client that listened last, which alone may accept */
    struct list waiting, carrying;
    char name[LABEL_MAX + 1], cookie[LABEL_MAX + 1];
};

static struct list listeners = {&listeners, &listeners};
static size_t listener_count;

/* ---- Handing callers out ---- */

/* A client that is away may never be back, so its requests are passed over. */
static struct tunnel *next_taker(struct listener *listener)
{
    LIST_EACH (struct tunnel, tunnel, &listener->waiting, node) {
        const struct client *client = client_find(tunnel->rpc.client);
        if (client && client->carrier)
            return tunnel;
    }
    return NULL;
}

static void on_caller(struct poller *socket)
{
    struct listener *listener = CONTAINER_OF(socket, struct listener, socket);
    struct tunnel *tunnel = next_taker(listener);
    int fd = tunnel ? accept4(socket->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    if (fd >= 0) {
        list_remove(&tunnel->node);
        list_append(&listener->carrying, &tunnel->node);
        tunnel_carry(tunnel, fd);
    } else if (!tunnel) {
        poller_want(socket, 0);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        poller_rest(socket);
    }
}

static void look_for_callers(struct tunnel *tunnel)
{
    poller_want(&((struct listener *)tunnel->owner)->socket, UV_READABLE);
}

/* Callers in mid-conversation are reset, so that they try again and do not wait on a dead client.
 */
static void abort_tunnels(struct listener *listener, const char *code, const char *reason)
{
    struct fault fault;
    fault_set(&fault, code, "port %u of the sandbox %s", listener->port, reason);
    struct list *lists[] = {&listener->waiting, &listener->carrying};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct tunnel, tunnel, lists[i], node)
            tunnel_abort(tunnel, &fault);
}

/* ---- Listeners ---- */

static struct listener *find(const char *name)
{
    LIST_EACH (struct listener, listener, &listeners, node)
        if (strcmp(listener->name, name) == 0)
            return listener;
    return NULL;
}

static struct listener *create(const char *name, const char *cookie, uint16_t port,
                               struct fault *fault)
{
    struct listener *listener =
        allocate_within(sizeof *listener, listener_count, LISTENERS_MAX, "listeners", fault);
    if (!listener)
        return NULL;
    int fd = tcp_listening_socket("127.0.0.1", &port);
    if (fd < 0 || !poller_open(&listener->socket, fd, on_caller)) {
        fault_set_errno(fault, errno, "cannot listen on port %u in the sandbox", port);
        free(listener);
        return NULL;
    }
    listener->port = port;
    memcpy(listener->name, name, strlen(name) + 1);
    memcpy(listener->cookie, cookie, strlen(cookie) + 1);
    list_init(&listener->waiting);
    list_init(&listener->carrying);
    list_append(&listeners, &listener->node);
    listener_count++;
    return listener;
}

static struct listener *find_or_create(struct json args, struct fault *fault)
{
    const char *name = "", *cookie = "";
    uint64_t port = 0;
    if (!arg_required(args, "name", fault) || !arg_string(args, "name", &name, fault) ||
        !arg_string(args, "cookie", &cookie, fault) ||
        !arg_u64(args, "port", UINT16_MAX, &port, fault))
        return NULL;
    struct listener *listener = find(name);
    if (strlen(name) > LABEL_MAX || strlen(cookie) > LABEL_MAX)
        fault_set(fault, FAULT_INVALID, "a name or a cookie is at most %d bytes", LABEL_MAX);
    else if (listener && port && port != listener->port)
        fault_set(fault, FAULT_CONFLICT, "%s listens on port %u already", name, listener->port);
    else
        return listener ? listener : create(name, cookie, (uint16_t)port, fault);
    return NULL;
}

static void start_listening(const struct rpc *rpc, struct json args)
{
    static uint64_t last_epoch;
    struct fault fault;
    struct listener *listener = find_or_create(args, &fault);
    if (!listener) {
        reply_fault(rpc, &fault);
        return;
    }
    abort_tunnels(listener, FAULT_DISPLACED, "is now served by another client");
    listener->epoch = ++last_epoch;
    bridge_log("client %" PRIu64 " serves port %u as %s", rpc->client, listener->port,
               listener->name);

    struct buf members = {0};
    json_put_u64(&members, "port", listener->port);
    json_put_u64(&members, "epoch", listener->epoch);
    json_put_bytes_text(&members, "cookie", listener->cookie);
    reply(rpc, &members);
}

/* The listener that the request names, if its epoch still holds. Otherwise it is refused. */
static struct listener *claim(const struct rpc *rpc, struct json args)
{
    const char *name = json_bytes_text(json_get(args, "name"));
    struct listener *listener = name ? find(name) : NULL;
    if (!listener)
        reply_error(rpc, FAULT_NOT_FOUND,
                    "there is no such listener; it was closed, or the bridge was restarted");
    else if (json_u64_or(json_get(args, "epoch"), listener->epoch) != listener->epoch)
        reply_error(rpc, FAULT_DISPLACED, "port %u of the sandbox is now served by another client",
                    listener->port);
    else
        return listener;
    return NULL;
}

static void accept_caller(const struct rpc *rpc, struct json args)
{
    struct listener *listener = claim(rpc, args);
    struct tunnel *tunnel = listener ? tunnel_new(rpc, args) : NULL;
    if (!tunnel)
        return;
    tunnel->owner = listener;
    tunnel->stirred = look_for_callers;
    list_append(&listener->waiting, &tunnel->node);
    look_for_callers(tunnel);
}

static void stop_listening(const struct rpc *rpc, struct json args)
{
    struct listener *listener = claim(rpc, args);
    if (!listener)
        return;
    abort_tunnels(listener, FAULT_CLOSED, "has been closed");
    poller_close(&listener->socket);
    list_remove(&listener->node);
    listener_count--;
    free(listener);
    reply(rpc, NULL);
}

const struct op tunnel_ops[] = {
    {"tunnel.connect", 0, tunnel_dial},
    {"tunnel.listen", 0, start_listening},
    {"tunnel.accept", 0, accept_caller},
    {"tunnel.unlisten", 0, stop_listening},
    {0},
};
