#include "bridge/jobs/process/wait.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bridge/jobs/process/table.h"
#include "bridge/os/system.h"
#include "protocol/base/json.h"
#include "protocol/disk/disk.h"

#define DESCRIPTORS_MAX 64  /* that are looked at, of one process or one wait */
#define EPOLL_PWAIT2    441 /* on every architecture, but not yet in every libc */

enum wait { READING, WRITING, POLLING, SELECTING, EPOLLING, OTHER };

static const struct call {
    long number;
    enum wait wait;
    const char *name; /* if the arguments tell no more */
} calls[] = {
    {SYS_read, READING, NULL},
    {SYS_readv, READING, NULL},
    {SYS_write, WRITING, NULL},
    {SYS_writev, WRITING, NULL},
    {SYS_ppoll, POLLING, "events"},
    {SYS_pselect6, SELECTING, "events"},
    {SYS_epoll_pwait, EPOLLING, "events"},
    {EPOLL_PWAIT2, EPOLLING, "events"},
#ifdef SYS_poll /* newer architectures lack these */
    {SYS_poll, POLLING, "events"},
    {SYS_select, SELECTING, "events"},
    {SYS_epoll_wait, EPOLLING, "events"},
#endif
    {SYS_wait4, OTHER, "child"},
    {SYS_waitid, OTHER, "child"},
    {SYS_rt_sigsuspend, OTHER, "signal"},
    {SYS_nanosleep, OTHER, "timer"},
    {SYS_clock_nanosleep, OTHER, "timer"},
    {SYS_futex, OTHER, "lock"},
    {SYS_flock, OTHER, "lock"},
    {SYS_fcntl, OTHER, "lock"},
    {SYS_accept, OTHER, "socket"},
    {SYS_accept4, OTHER, "socket"},
    {SYS_connect, OTHER, "socket"},
    {SYS_recvfrom, OTHER, "socket"},
    {SYS_recvmsg, OTHER, "socket"},
    {SYS_sendto, OTHER, "socket"},
    {SYS_sendmsg, OTHER, "socket"},
};

/* ---- Descriptors ---- */

void name_other_end(int fd, char name[FILE_NAME_SIZE])
{
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode))
        (void)snprintf(name, FILE_NAME_SIZE, "pipe:[%llu]", (unsigned long long)file.st_ino);
    else if (ptsname_r(fd, name, FILE_NAME_SIZE) != 0)
        name[0] = '\0';
}

/* Unlike stat(), this cannot hang on a dead mount. */
static void name_descriptor(pid_t pid, int fd, char name[FILE_NAME_SIZE])
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)pid, fd);
    ssize_t len = readlink(path, name, FILE_NAME_SIZE - 1);
    name[len > 0 ? len : 0] = '\0';
}

static bool is_stream(const char *name, const char *stream)
{
    bool is_own_terminal = strcmp(name, "/dev/tty") == 0 && stream[0] == '/';
    return *stream && (strcmp(name, stream) == 0 || is_own_terminal);
}

static bool is_output(const char *name, const struct stdio_names *stdio)
{
    return is_stream(name, stdio->of[STDOUT_FILENO]) || is_stream(name, stdio->of[STDERR_FILENO]);
}

static bool is_stdin(pid_t pid, int fd, const struct stdio_names *stdio)
{
    char name[FILE_NAME_SIZE];
    name_descriptor(pid, fd, name);
    return is_stream(name, stdio->of[STDIN_FILENO]);
}

bool process_holds_output(pid_t pid, const struct stdio_names *stdio)
{
    char name[FILE_NAME_SIZE];
    (void)snprintf(name, sizeof name, "/proc/%d/fd", (int)pid);
    DIR *folder = opendir(name);
    if (!folder)
        return false;
    bool holds = false;
    const struct dirent *entry;
    for (int i = 0; !holds && i < DESCRIPTORS_MAX && (entry = readdir(folder)); i++) {
        name_descriptor(pid, (int)strtol(entry->d_name, NULL, 10), name);
        holds = entry->d_name[0] != '.' && is_output(name, stdio);
    }
    closedir(folder);
    return holds;
}

static const char *name_transfer(pid_t pid, int fd, enum wait wait, const struct stdio_names *stdio)
{
    char name[FILE_NAME_SIZE];
    name_descriptor(pid, fd, name);
    if (wait == READING && is_stream(name, stdio->of[STDIN_FILENO]))
        return "stdin";
    if (wait == WRITING && is_output(name, stdio))
        return "output";
    if (strncmp(name, "pipe:", strlen("pipe:")) == 0)
        return "pipe";
    return strncmp(name, "socket:", strlen("socket:")) == 0 ? "socket" : NULL;
}

/* ---- Waits for several descriptors ---- */

static bool peek(pid_t pid, uint64_t address, void *out, size_t len)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/mem", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read_at(fd, out, len, (off_t)address);
    close_fd(&fd);
    return is_read;
}

static bool polls_stdin(pid_t pid, const uint64_t args[2], const struct stdio_names *stdio)
{
    struct pollfd polled[DESCRIPTORS_MAX];
    size_t count = min_u64(args[1], DESCRIPTORS_MAX);
    if (!peek(pid, args[0], polled, count * sizeof *polled))
        return false;
    for (size_t i = 0; i < count; i++)
        if (polled[i].events & POLLIN && is_stdin(pid, polled[i].fd, stdio))
            return true;
    return false;
}

static bool selects_stdin(pid_t pid, const uint64_t args[2], const struct stdio_names *stdio)
{
    uint64_t readable;
    if (!peek(pid, args[1], &readable, sizeof readable))
        return false;
    for (unsigned fd = 0; fd < min_u64(args[0], 64); fd++)
        if (readable >> fd & 1 && is_stdin(pid, (int)fd, stdio))
            return true;
    return false;
}

static bool epolls_stdin(pid_t pid, int epoll, const struct stdio_names *stdio)
{
    char name[32], text[4 * KIB]; /* a line for each: "tfd: FD events: HEX ..." */
    (void)snprintf(name, sizeof name, "fdinfo/%d", epoll);
    process_read_entry(pid, name, text, sizeof text);
    for (char *at = text; (at = strstr(at, "tfd:"));) {
        int fd = (int)strtol(at + strlen("tfd:"), &at, 10);
        const char *events = strchr(at, ':');
        if (events && strtoul(events + 1, NULL, 16) & POLLIN && is_stdin(pid, fd, stdio))
            return true;
    }
    return false;
}

/* ---- The call that it is in ---- */

/* NULL if it is running, or in some other call. */
static const struct call *read_call(pid_t pid, uint64_t args[2])
{
    char text[160], *at;
    process_read_entry(pid, "syscall", text, sizeof text);
    long number = strtol(text, &at, 10);
    if (at == text)
        return NULL;
    args[0] = strtoull(at, &at, 16);
    args[1] = strtoull(at, &at, 16);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

void process_put_wait(struct buf *out, pid_t pid, const struct stdio_names *stdio)
{
    uint64_t args[2];
    const struct call *call = read_call(pid, args);
    if (!call)
        return;
    json_put_text(out, "waiting",
                  call->name ? call->name : name_transfer(pid, (int)args[0], call->wait, stdio));
    if (*stdio->of[STDIN_FILENO] &&
        ((call->wait == POLLING && polls_stdin(pid, args, stdio)) ||
         (call->wait == SELECTING && selects_stdin(pid, args, stdio)) ||
         (call->wait == EPOLLING && epolls_stdin(pid, (int)args[0], stdio))))
        json_put_bool(out, "polls_stdin", true);
}
