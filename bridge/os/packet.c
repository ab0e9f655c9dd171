#include "bridge/os/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_FDS_MAX * sizeof(int))];
};

static bool listen_at(int fd, const struct sockaddr_un *address)
{
    return (unlink(address->sun_path) == 0 || errno == ENOENT) &&
           bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
           listen(fd, SOMAXCONN) == 0;
}

static bool connect_to(int fd, const struct sockaddr_un *address)
{
    return connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;
}

static int open_in(int folder, const char *name, unsigned patience_s,
                   bool (*attach)(int fd, const struct sockaddr_un *address))
{
    const struct timeval patience = {.tv_sec = patience_s};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    /* A directory that we may not search is of no use to come back to. */
    int home = open(".", O_PATH | O_CLOEXEC);
    int fd = home >= 0 || errno == EACCES ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
              fchdir(folder) == 0 && attach(fd, &address);
    if ((home >= 0 && fchdir(home) < 0) || !ok)
        close_fd(&fd);
    close_fd(&home);
    return fd;
}

int packet_listen(int folder, const char *name)
{
    return open_in(folder, name, 0, listen_at);
}

int packet_connect(int folder, const char *name, unsigned patience_s)
{
    return open_in(folder, name, patience_s, connect_to);
}

pid_t packet_peer(int socket)
{
    struct ucred peer;
    socklen_t len = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 ? peer.pid : 0;
}

bool packet_send(int socket, const void *data, size_t len, const int *fds, size_t count)
{
    union rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, len}, .msg_iovlen = 1};
    if (count > 0) {
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(count * sizeof *fds);
        memcpy(CMSG_DATA(&rights.header), fds, count * sizeof *fds);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof *fds);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) > 0;
}

ssize_t packet_receive(int socket, void *out, size_t size, int *fds, size_t count)
{
    union rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){out, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(count * sizeof *fds)};
    ssize_t len = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    if (len >= 0 && message.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    return len;
}
