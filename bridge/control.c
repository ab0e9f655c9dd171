#include "bridge/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/clients/tokens.h"
#include "bridge/guardian.h"
#include "bridge/jobs/process/keepers.h"
#include "bridge/net/listener.h"
#include "bridge/net/server.h"
#include "bridge/os/bridge.h"
#include "bridge/os/packet.h"
#include "bridge/os/poller.h"
#include "bridge/os/state.h"
#include "bridge/status.h"
#include "protocol/disk/disk.h"

#define PACKET_MAX    2048
#define ANSWER_WAIT_S 60
#define SOCKET_NAME   "control"

struct caller {
    struct list node;
    struct poller poller;
};

/* What one bridge hands to the next. It may have no port. */
enum { GIVEN_FOLDER, GIVEN_CONTROL, GIVEN_PORT, GIVEN_COUNT };

static int bound_fd = -1;
static int predecessor = -1; /* its guardian, which goes on unless it hears from us */
static struct poller listener;
static struct list callers = {&callers, &callers};

/* ---- The bridge's side ---- */

static bool authorize(struct json message, struct fault *fault)
{
    if (!json_is(json_get(message, "op"), "authorize"))
        return fault_set(fault, FAULT_UNSUPPORTED,
                         "the running bridge does not know this request, or has no memory for it");
    return tokens_add(json_text_or(json_get(message, "sha256"), ""),
                      json_text_or(json_get(message, "scope"), "owner"), fault);
}

static size_t hand_over(int caller, struct json message, struct buf *answer, int given[GIVEN_COUNT])
{
    struct fault fault;
    if (json_u64_or(json_get(message, "keepers"), 0) != KEEPER_VERSION) {
        fault_set(&fault, FAULT_UNSUPPORTED, "its jobs are kept in another format");
    } else if (bridge.ending) {
        fault_set(&fault, FAULT_CLOSED, "it is already stopping");
    } else {
        guardian_hold(caller);
        bridge_put_status(answer);
        bridge_end(HANDING_OVER);
        poller_want(&listener, 0);
        given[GIVEN_PORT] = listener_pause();
        given[GIVEN_FOLDER] = state_folder();
        given[GIVEN_CONTROL] = bound_fd;
        return given[GIVEN_PORT] >= 0 ? GIVEN_COUNT : GIVEN_PORT;
    }
    fault_put(answer, &fault);
    return 0;
}

/* It is served as one from the port is, token and all. */
static void take_connection(int *socket, struct buf *answer)
{
    struct fault fault;
    if (*socket < 0 || fcntl(*socket, F_SETFL, O_NONBLOCK) < 0) {
        fault_set(&fault, FAULT_LIMIT, "the bridge has no descriptor left for a connection");
        fault_put(answer, &fault);
        return;
    }
    server_adopt(*socket);
    *socket = -1;
}

/* May take the descriptor that was `brought`. Returns how many of `given` go with the answer. */
static size_t carry_out(int caller, struct json message, int *brought, struct buf *answer,
                        int given[GIVEN_COUNT])
{
    struct fault fault;
    struct json op = json_get(message, "op");
    if (json_is(op, "hand_over"))
        return hand_over(caller, message, answer, given);
    if (json_is(op, "status")) {
        bridge_put_status(answer);
    } else if (json_is(op, "connect")) {
        take_connection(brought, answer);
    } else if (json_is(op, "stop")) {
        guardian_hold(caller);
        bridge_end(STOPPING);
    } else if (!authorize(message, &fault)) {
        fault_put(answer, &fault);
    }
    return 0;
}

static bool answer_packet(int fd, const char *packet, size_t len, int *brought)
{
    static const char no_memory[] = "{\"error\":{\"code\":\"" FAULT_NO_MEMORY
                                    "\",\"message\":\"the bridge has no memory for an answer\"}}";
    struct json_doc doc = {0};
    struct buf answer = {0};
    json_open_object(&answer, NULL);
    int given[GIVEN_COUNT];
    size_t count =
        carry_out(fd, json_parse(&doc, packet, len, MESSAGE_DEPTH_MAX), brought, &answer, given);
    json_close_object(&answer);
    bool sent = answer.failed ? packet_send(fd, no_memory, strlen(no_memory), NULL, 0)
                              : packet_send(fd, answer.data, answer.len, given, count);
    buf_free(&answer);
    json_doc_free(&doc);
    return sent;
}

/* The caller hangs up first, so one that asked us to stop sees the end of the process. */
static void on_packet(struct poller *poller)
{
    char packet[PACKET_MAX];
    int brought;
    ssize_t len = packet_receive(poller->fd, packet, sizeof packet, &brought, 1);
    bool goes_on = len < 0 ? errno == EAGAIN
                           : len > 0 && answer_packet(poller->fd, packet, (size_t)len, &brought);
    close_fd(&brought);
    if (goes_on)
        return;
    struct caller *caller = CONTAINER_OF(poller, struct caller, poller);
    poller_close(poller);
    list_remove(&caller->node);
    free(caller);
}

static void on_caller(struct poller *poller)
{
    struct caller *caller = calloc(1, sizeof *caller);
    int fd = caller ? accept4(poller->fd, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (fd < 0 || !poller_open(&caller->poller, fd, on_packet)) {
        free(caller);
        poller_rest(poller);
        return;
    }
    list_append(&callers, &caller->node);
    poller_want(&caller->poller, UV_READABLE);
}

static bool cannot_listen(struct fault *fault)
{
    return fault_set_errno(fault, errno, "cannot listen on %s/" SOCKET_NAME, bridge.state_dir);
}

bool control_bind(struct fault *fault)
{
    return (bound_fd = packet_listen(state_folder(), SOCKET_NAME)) >= 0 || cannot_listen(fault);
}

bool control_start(struct fault *fault)
{
    if (!poller_open(&listener, bound_fd, on_caller))
        return cannot_listen(fault);
    poller_want(&listener, UV_READABLE);
    return true;
}

/* ---- The caller's side ---- */

static int connect_to_bridge(const char *state_dir)
{
    int folder = open(state_dir, O_PATH | O_CLOEXEC);
    int fd = folder < 0 ? -1 : packet_connect(folder, SOCKET_NAME, ANSWER_WAIT_S);
    close_fd(&folder);
    return fd;
}

static bool is_absence(int error)
{
    return error == ENOENT || error == ECONNREFUSED;
}

static bool await_end(int fd)
{
    char more;
    return recv(fd, &more, 1, 0) == 0;
}

static bool ask_for_place(int given[GIVEN_COUNT], uint16_t *port, struct fault *why)
{
    char packet[PACKET_MAX];
    int len =
        snprintf(packet, sizeof packet, "{\"op\":\"hand_over\",\"keepers\":%d}", KEEPER_VERSION);
    ssize_t got = packet_send(predecessor, packet, (size_t)len, NULL, 0)
                      ? packet_receive(predecessor, packet, sizeof packet, given, GIVEN_COUNT)
                      : -1;
    if (got <= 0)
        return fault_set(why, FAULT_IO, "it did not answer");
    struct json_doc doc = {0};
    struct json answer = json_parse(&doc, packet, (size_t)got, MESSAGE_DEPTH_MAX);
    bool is_refused = fault_get(answer, why);
    *port = (uint16_t)json_u64_or(json_get(answer, "port"), 0);
    json_doc_free(&doc);
    return !is_refused && (given[*port ? GIVEN_PORT : GIVEN_CONTROL] >= 0 ||
                           fault_set(why, FAULT_LIMIT, "the limit on open files is too low"));
}

static bool await_turn(struct fault *why)
{
    char turn;
    return recv(predecessor, &turn, 1, 0) == 1 ||
           fault_set(why, FAULT_CLOSED, "it was stopped meanwhile, or did not let go");
}

bool control_replace(const char *state_dir, struct predecessor *old, struct fault *fault)
{
    *old = (struct predecessor){.listener = -1};
    if ((predecessor = connect_to_bridge(state_dir)) < 0)
        return is_absence(errno) ||
               fault_set_errno(fault, errno, "cannot reach the bridge of %s", state_dir);
    int given[GIVEN_COUNT] = {-1, -1, -1};
    struct fault why;
    if (!ask_for_place(given, &old->port, &why) || !await_turn(&why))
        return fault_set(
            fault, FAULT_UNSUPPORTED,
            "the bridge of %s cannot be replaced while it runs (%.200s); stop it first", state_dir,
            why.message);
    old->has_left = true;
    old->listener = given[GIVEN_PORT];
    bound_fd = given[GIVEN_CONTROL];
    return state_inherit(given[GIVEN_FOLDER], state_dir, fault);
}

void control_relieve_predecessor(void)
{
    if (predecessor >= 0 && packet_send(predecessor, "", 1, NULL, 0))
        await_end(predecessor);
    close_fd(&predecessor);
}

static int print_answer(const char *packet, size_t len, bool is_wanted)
{
    struct json_doc doc = {0};
    struct fault fault;
    bool refused = fault_get(json_parse(&doc, packet, len, MESSAGE_DEPTH_MAX), &fault);
    json_doc_free(&doc);
    if (refused)
        (void)fprintf(stderr, "gangway-bridge: %s\n", fault.message);
    return refused || (is_wanted && printf("%.*s\n", (int)len, packet) < 0) ? EXIT_FAILURE : 0;
}

/* `socket` goes along, unless it is -1. */
static ssize_t ask(int fd, const char *op, const char *hash, const char *scope, int socket,
                   char answer[PACKET_MAX])
{
    struct buf message = {.max = PACKET_MAX};
    json_open_object(&message, NULL);
    json_put_text(&message, "op", op);
    json_put_text(&message, "sha256", hash);
    json_put_text(&message, "scope", scope);
    json_close_object(&message);
    bool sent = !message.failed && packet_send(fd, message.data, message.len, &socket, socket >= 0);
    buf_free(&message);
    return sent ? recv(fd, answer, PACKET_MAX, 0) : -1;
}

static int converse(int fd, const char *state_dir, const char *op, const char *hash,
                    const char *scope, int socket)
{
    if (fd < 0 && is_absence(errno)) {
        if (strcmp(op, "stop") == 0)
            keepers_stop_all(state_dir);
        (void)fprintf(stderr,
                      "gangway-bridge: no bridge is running with the state folder %s; start one, "
                      "or name its folder with --state\n",
                      state_dir);
        return EXIT_NO_BRIDGE;
    }
    char answer[PACKET_MAX];
    ssize_t len = fd < 0 ? -1 : ask(fd, op, hash, scope, socket, answer);
    if (len > 0 && (strcmp(op, "stop") != 0 || await_end(fd)))
        return print_answer(answer, (size_t)len, strcmp(op, "status") == 0);
    int cause = len ? errno : ECONNRESET;
    (void)fprintf(stderr, "gangway-bridge: the bridge of %s did not answer: %s\n", state_dir,
                  strerror(cause));
    /* One that has been stopped can still be connected to while it exits. */
    return cause == ECONNRESET || cause == EPIPE ? EXIT_NO_BRIDGE : EXIT_FAILURE;
}

int control_call(const char *state_dir, const char *op, const char *hash, const char *scope)
{
    return converse(connect_to_bridge(state_dir), state_dir, op, hash, scope, -1);
}

int control_connect(const char *state_dir, int *link)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        perror("gangway-bridge: cannot make a socket");
        return EXIT_FAILURE;
    }
    int fd = connect_to_bridge(state_dir);
    int code = converse(fd, state_dir, "connect", NULL, NULL, ends[1]);
    close_fd(&fd);
    close(ends[1]);
    *link = ends[0];
    return code;
}
