#include "bridge/connect.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/control.h"
#include "bridge/os/hardening.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/envelope.h"

#define LINGER_S 60

static int link_fd;

/* Whoever ran us may have left stdio non-blocking. */
static bool put(int fd, const void *data, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t written = write(fd, (const char *)data + at, len - at);
        if (written >= 0)
            at += (size_t)written;
        else if ((errno != EAGAIN && errno != EINTR) ||
                 (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0 && errno != EINTR))
            return false;
    }
    return true;
}

/* Some engines neither close nor read the stdio of a caller who has gone. But the bridge hangs up
 * on a silent client, so this ends the process even if the other direction is stuck. */
static void *carry_in(void *unused)
{
    (void)unused;
    static char chunk[64 * KIB];
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {link_fd, 0, 0}};
    while ((poll(fds, COUNT_OF(fds), -1) > 0 || errno == EINTR) && !fds[1].revents) {
        ssize_t len = read_some(STDIN_FILENO, chunk, sizeof chunk);
        if (len < 0 ? errno != EAGAIN : len == 0 || !put(link_fd, chunk, (size_t)len))
            break;
    }
    shutdown(link_fd, SHUT_WR);
    sleep(LINGER_S);
    _exit(EXIT_FAILURE);
}

static bool carry_out(bool is_framed)
{
    static uint8_t envelope[ENVELOPE_MAX];
    uint8_t *content = envelope + ENVELOPE_HEAD_LEN;
    for (ssize_t len; (len = read_some(link_fd, content, ENVELOPE_CONTENT_MAX)) > 0;)
        if (is_framed ? !put(STDOUT_FILENO, envelope, envelope_seal(envelope, (size_t)len))
                      : !put(STDOUT_FILENO, content, (size_t)len))
            return false;
    return true;
}

static int complain(int cause)
{
    (void)fprintf(stderr, "gangway-bridge: cannot carry the link: %s\n", strerror(cause));
    return EXIT_FAILURE;
}

/* `nsenter` and `chroot` hand on the host's variables, keys and all, and root can read them. */
static void wipe_environment(void)
{
    for (char **variable = environ; *variable; variable++)
        memset(*variable, 0, strlen(*variable));
    *environ = NULL;
}

int connect_stdio(const char *state_dir, bool is_framed)
{
    /* A token passes through our memory. */
    if (!harden_process() || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return complain(errno);
    int code = control_connect(state_dir, &link_fd);
    wipe_environment();
    const char *line = code == 0 ? CONNECT_JOINED : code == EXIT_NO_BRIDGE ? CONNECT_ABSENT : "";
    if (is_framed && !put(STDOUT_FILENO, line, strlen(line)))
        return complain(errno);
    if (code)
        return code;

    pthread_t thread;
    int trouble = pthread_create(&thread, NULL, carry_in, NULL);
    if (trouble)
        return complain(trouble);
    return carry_out(is_framed) ? EXIT_SUCCESS : complain(errno);
}
