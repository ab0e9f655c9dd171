#include "bridge/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/watch.h"

#define ACCEPTS_PER_TURN 16
#define BACKLOG          4096

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static int bound_fd = -1;
static struct watch watch;
static void (*on_accepted)(int fd);

static bool parse_address(const char *text, uint16_t port, union address *address)
{
    *address = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1)
        return true;
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

/* Returns 0 or an errno value. Accepted sockets inherit TCP_NODELAY. */
static int listen_on(union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    const int on = 1;
    socklen_t len = sizeof *address;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, &address->any, len) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &address->any, &len) < 0) {
        int error = errno;
        close(fd);
        return error;
    }
    bound_fd = fd;
    return 0;
}

bool listener_bind(const char *text, uint16_t *port, struct fault *fault)
{
    union address address;
    if (!text)
        text = "0.0.0.0";
    if (!parse_address(text, *port, &address))
        return fault_set(fault, FAULT_INVALID,
                         "--bind takes a numeric address such as 127.0.0.1, not \"%s\"", text);
    int error = listen_on(&address);
    if (error == EADDRINUSE)
        return fault_set(fault, FAULT_EXISTS,
                         "port %u is already in use; stop what listens there, or choose another "
                         "with --port (0 picks a free one)",
                         *port);
    if (error)
        return fault_set_errno(fault, error, "cannot listen on %s port %u; check --bind and --port",
                               text, *port);
    *port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return true;
}

static void on_callers(struct watch *ready)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(ready->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            on_accepted(fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            watch_rest(ready);
            return;
        }
    }
}

bool listener_start(void (*accepted)(int fd), struct fault *fault)
{
    on_accepted = accepted;
    int error = watch_open(&watch, bound_fd, on_callers);
    watch_want(&watch, UV_READABLE);
    return !error || fault_set_errno(fault, error, "cannot watch the listening socket");
}
