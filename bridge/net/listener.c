#include "bridge/net/listener.h"

#include <errno.h>
#include <sys/socket.h>

#include "bridge/os/poller.h"
#include "bridge/os/tcp.h"

#define ACCEPTS_PER_TURN 16

static int bound_fd = -1;
static struct poller poller;
static void (*on_accepted)(int fd);

bool listener_bind(const char *text, uint16_t *port, struct fault *fault)
{
    if (!text)
        text = "0.0.0.0";
    bound_fd = tcp_listening_socket(text, port);
    if (bound_fd >= 0)
        return true;
    if (errno == EAFNOSUPPORT)
        return fault_set(fault, FAULT_INVALID,
                         "--bind takes a numeric address such as 127.0.0.1, not \"%s\"", text);
    if (errno == EADDRINUSE)
        return fault_set(fault, FAULT_EXISTS,
                         "port %u is already in use; stop what listens there, or choose another "
                         "with --port (0 picks a free one)",
                         *port);
    return fault_set_errno(fault, errno, "cannot listen on %s port %u; check --bind and --port",
                           text, *port);
}

void listener_inherit(int fd)
{
    bound_fd = fd;
}

int listener_pause(void)
{
    alarm_cancel(&poller.rest);
    poller_want(&poller, 0);
    return bound_fd;
}

static void on_callers(struct poller *ready)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(ready->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            on_accepted(fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            poller_rest(ready);
            return;
        }
    }
}

bool listener_start(void (*accepted)(int fd), struct fault *fault)
{
    on_accepted = accepted;
    if (bound_fd < 0)
        return true;
    if (!poller_open(&poller, bound_fd, on_callers))
        return fault_set_errno(fault, errno, "cannot watch the listening socket");
    poller_want(&poller, UV_READABLE);
    return true;
}
