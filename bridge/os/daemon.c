#include "bridge/os/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/state.h"
#include "protocol/disk/disk.h"

static int ready_fd = -1;
static bool is_announced;

static _Noreturn void await_child(int fd)
{
    char ready;
    ssize_t len;
    do
        len = read(fd, &ready, 1);
    while (len < 0 && errno == EINTR);
    _exit(len == 1 ? EXIT_SUCCESS : EXIT_FAILURE); /* a child that failed has said why */
}

bool daemon_begin(struct fault *fault)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return fault_set_errno(fault, errno, "cannot go into the background");
    close(ends[child > 0]);
    if (child > 0)
        await_child(ends[0]);
    ready_fd = ends[1];
    return setsid() >= 0 || fault_set_errno(fault, errno, "cannot start a session");
}

static bool print_ready_line(struct fault *fault)
{
    return dprintf(STDOUT_FILENO, "{\"port\":%u,\"pid\":%d}\n", bridge.port, (int)getpid()) > 0 ||
           errno == EPIPE || fault_set_errno(fault, errno, "cannot print the ready line");
}

static int open_log(void)
{
    return openat(state_folder(), "log", O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* Stdin is never read, so the log serves for it too, where there may be no /dev/null. */
static bool redirect_to(int log)
{
    bridge.owns_log = true;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        bridge.owns_log &= dup2(log, fd) >= 0;
    return bridge.owns_log;
}

bool daemon_announce(struct fault *fault)
{
    if (is_announced)
        return true;
    if (ready_fd < 0)
        return print_ready_line(fault);

    int log = open_log();
    if (log < 0)
        return fault_set_errno(fault, errno, "cannot open the log in %s", bridge.state_dir);
    bool released = print_ready_line(fault) &&
                    (redirect_to(log) || fault_set_errno(fault, errno, "cannot redirect output"));
    close(log);
    if (released && write(ready_fd, "", 1) < 0)
        bridge_log("the process that started us has gone");
    close_fd(&ready_fd);
    return released;
}

void daemon_follow(void)
{
    int log = ready_fd < 0 ? -1 : open_log();
    if (log >= 0)
        redirect_to(log);
    close_fd(&log);
    close_fd(&ready_fd);
    is_announced = true;
}
