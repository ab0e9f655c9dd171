#include "bridge/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bridge/clients/tokens.h"
#include "bridge/os/bridge.h"
#include "bridge/os/poller.h"
#include "bridge/status.h"
#include "protocol/disk/disk.h"

#define PACKET_MAX    2048
#define ANSWER_WAIT_S 60

/* Relative to the state folder, whose own path may be too long for a socket's address. */
static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "control"};

struct caller {
    struct list node;
    struct poller poller;
};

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

static void carry_out(struct json message, struct buf *answer)
{
    struct fault fault;
    struct json op = json_get(message, "op");
    if (json_is(op, "status"))
        bridge_put_status(answer);
    else if (json_is(op, "stop"))
        bridge_stop();
    else if (!authorize(message, &fault))
        fault_put(answer, &fault);
}

static bool answer_packet(int fd, const char *packet, size_t len)
{
    struct json_doc doc = {0};
    struct buf answer = {0};
    json_open_object(&answer, NULL);
    carry_out(json_parse(&doc, packet, len, MESSAGE_DEPTH_MAX), &answer);
    json_close_object(&answer);
    bool sent = !answer.failed && send(fd, answer.data, answer.len, MSG_NOSIGNAL) > 0;
    buf_free(&answer);
    json_doc_free(&doc);
    return sent;
}

/* The caller hangs up first, so one that asked us to stop sees the end of the process. */
static void on_packet(struct poller *poller)
{
    char packet[PACKET_MAX];
    ssize_t len = recv(poller->fd, packet, sizeof packet, 0);
    if (len < 0 ? errno == EAGAIN : len > 0 && answer_packet(poller->fd, packet, (size_t)len))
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

static bool bind_in_state_dir(int fd)
{
    int home = open(".", O_PATH | O_CLOEXEC);
    if (home < 0)
        return false;
    bool bound = chdir(bridge.state_dir) == 0 &&
                 (unlink(address.sun_path) == 0 || errno == ENOENT) &&
                 bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
                 listen(fd, SOMAXCONN) == 0;
    bool is_back = fchdir(home) == 0;
    close_fd(&home);
    return bound && is_back;
}

bool control_start(struct fault *fault)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || !poller_open(&listener, fd, on_caller) || !bind_in_state_dir(fd))
        return fault_set_errno(fault, errno, "cannot listen on %s/%s", bridge.state_dir,
                               address.sun_path);
    poller_want(&listener, UV_READABLE);
    return true;
}

/* ---- The caller's side ---- */

static int connect_to_bridge(const char *state_dir)
{
    const struct timeval patience = {.tv_sec = ANSWER_WAIT_S};
    int fd = chdir(state_dir) < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    return -1;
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

static ssize_t ask(int fd, const char *op, const char *hash, const char *scope,
                   char answer[PACKET_MAX])
{
    struct buf message = {.max = PACKET_MAX};
    json_open_object(&message, NULL);
    json_put_text(&message, "op", op);
    json_put_text(&message, "sha256", hash);
    json_put_text(&message, "scope", scope);
    json_close_object(&message);
    bool sent = !message.failed && send(fd, message.data, message.len, MSG_NOSIGNAL) > 0;
    buf_free(&message);
    return sent ? recv(fd, answer, PACKET_MAX, 0) : -1;
}

int control_call(const char *state_dir, const char *op, const char *hash, const char *scope)
{
    int fd = connect_to_bridge(state_dir);
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED)) {
        (void)fprintf(stderr,
                      "gangway-bridge: no bridge is running with the state folder %s; start one, "
                      "or name its folder with --state\n",
                      state_dir);
        return EXIT_NO_BRIDGE;
    }
    char answer[PACKET_MAX], more;
    ssize_t len = fd < 0 ? -1 : ask(fd, op, hash, scope, answer);
    if (len > 0 && (strcmp(op, "stop") != 0 || recv(fd, &more, 1, 0) == 0))
        return print_answer(answer, (size_t)len, strcmp(op, "status") == 0);
    int cause = len ? errno : ECONNRESET;
    (void)fprintf(stderr, "gangway-bridge: the bridge of %s did not answer: %s\n", state_dir,
                  strerror(cause));
    /* One that has been stopped can still be connected to while it exits. */
    return cause == ECONNRESET || cause == EPIPE ? EXIT_NO_BRIDGE : EXIT_FAILURE;
}
