#include "bridge/os/tcp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "protocol/disk/disk.h"

#define BACKLOG 4096

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static const int on = 1;

static bool parse_address(const char *text, uint16_t port, union address *address)
{
    *address = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1)
        return true;
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}

static int abandon(int fd)
{
    close_fd(&fd);
    return -1;
}

/* Accepted sockets inherit TCP_NODELAY. */
static int socket_for(const char *host, uint16_t port, union address *address)
{
    if (!parse_address(host, port, address)) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 ? fd : abandon(fd);
}

int tcp_listening_socket(const char *host, uint16_t *port)
{
    union address address;
    socklen_t len = sizeof address;
    int fd = socket_for(host, *port, &address);
    if (fd < 0)
        return fd;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &address.any, len) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &address.any, &len) < 0)
        return abandon(fd);
    *port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return fd;
}

int tcp_dialling_socket(const char *host, uint16_t port)
{
    union address address;
    int fd = socket_for(host, port, &address);
    if (fd < 0 || connect(fd, &address.any, sizeof address) == 0 || errno == EINPROGRESS)
        return fd;
    return abandon(fd);
}
