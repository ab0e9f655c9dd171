/* The limit that the others are measured against: a child's stdio on a bare TCP socket, through
 * pipes, with no framing, no multiplexing and no token. Serves one connection after another.
 * Usage: tcp-relay PROGRAM [ARG]...   Prints its port. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for pipe2() and F_SETPIPE_SZ
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIPE_SIZE (256 * 1024)

static bool copy_some(int from, int to)
{
    static char data[128 * 1024];
    ssize_t len = read(from, data, sizeof data);
    return len > 0 && write(to, data, (size_t)len) == len;
}

static void serve(int socket, char **argv)
{
    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 ||
        fcntl(in[0], F_SETPIPE_SZ, PIPE_SIZE) < 0 || fcntl(out[0], F_SETPIPE_SZ, PIPE_SIZE) < 0)
        err(1, "pipe");
    pid_t child = fork();
    if (child == 0 && dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0)
        execvp(argv[0], argv);
    if (child <= 0)
        err(1, "%s", argv[0]);
    close(in[0]);
    close(out[1]);

    struct pollfd fds[] = {{socket, POLLIN, 0}, {out[0], POLLIN, 0}};
    while (poll(fds, 2, -1) > 0 && (!fds[0].revents || copy_some(socket, in[1])) &&
           (!fds[1].revents || copy_some(out[0], socket)))
        continue;
    close(in[1]);
    close(out[0]);
    close(socket);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (argc < 2 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&address, len) < 0 || listen(listener, 8) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &len) < 0)
        err(1, "listen");
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
    signal(SIGPIPE, SIG_IGN);
    for (int socket; (socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        serve(socket, argv + 1);
    err(1, "accept");
}
