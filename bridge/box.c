#include "bridge/box.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/control.h"
#include "bridge/os/packet.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/envelope.h"
#include "protocol/wire/wire.h"

#define SOCKET_NAME   "box"
#define LISTENER_FD   3
#define STDIO_COUNT   3
#define REQUEST_MAX   4096
#define ARGUMENTS_MAX 32
#define CALLER_S      5 /* to send its request */
#define IDLE_MS       (30 * SECOND_MS)
#define EXIT_NO_EXEC  127
#define EXIT_KILLED   (128 + SIGKILL)

#define KEYCTL_JOIN_SESSION_KEYRING 1

/* A request is words that each end in a NUL: "end", or "run" and the arguments. The answer is one
 * byte, an exit code. */
struct request {
    char text[REQUEST_MAX];
    char *words[ARGUMENTS_MAX + 1];
    int stdio[STDIO_COUNT];
};

static int complain(const char *what, const char *name)
{
    (void)fprintf(stderr, "gangway-bridge: cannot %s %s: %s\n", what, name, strerror(errno));
    return EXIT_FAILURE;
}

/* ---- Inside ---- */

/* The box's variables come wrapped, so that LD_PRELOAD and the like mean nothing on the way here.
 */
static void unwrap_environment(void)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, BOX_VARIABLE, strlen(BOX_VARIABLE)) == 0 && strchr(*variable, '='))
            *kept++ = strchr(*variable, '=') + 1;
    *kept = NULL;
}

static bool take_stdio(const int fds[STDIO_COUNT])
{
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (dup2(fds[fd], fd) < 0)
            return false;
    return true;
}

static bool receive(int caller, struct request *request)
{
    const struct timeval patience = {.tv_sec = CALLER_S};
    (void)setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ssize_t len =
        packet_receive(caller, request->text, REQUEST_MAX - 1, request->stdio, STDIO_COUNT);
    size_t count = 0;
    for (ssize_t at = 0; at < len && count < ARGUMENTS_MAX;
         at += (ssize_t)strlen(request->text + at) + 1)
        request->words[count++] = request->text + at;
    return count > 0;
}

static _Noreturn void answer(int caller, int code)
{
    packet_send(caller, &(uint8_t){(uint8_t)code}, 1, NULL, 0);
    _exit(EXIT_SUCCESS);
}

/* In a process of its own. */
static _Noreturn void run_for(int caller, struct request *request, char *program)
{
    int status;
    close(LISTENER_FD);
    request->words[0] = program;
    pid_t pid = signal(SIGCHLD, SIG_DFL) != SIG_ERR && take_stdio(request->stdio) ? fork() : -1;
    if (pid == 0)
        execv(program, request->words);
    if (pid <= 0 || waitpid(pid, &status, 0) < 0)
        answer(caller, complain("run", program));
    answer(caller, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* Our exit would kill them too, but only after the caller had seen it. */
static _Noreturn void end_for(int caller)
{
    close(LISTENER_FD);
    kill(-1, SIGKILL);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    answer(caller, EXIT_SUCCESS);
}

static void serve_caller(char *program)
{
    struct request request = {0};
    int caller = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
    if (caller < 0)
        return;
    bool is_asked = receive(caller, &request);
    if (is_asked && strcmp(request.words[0], "end") == 0)
        end_for(caller);
    if (is_asked && fork() == 0)
        run_for(caller, &request, program);
    for (size_t i = 0; i < STDIO_COUNT; i++)
        close_fd(&request.stdio[i]);
    close(caller);
}

/* As process 1 it takes no signal from inside, and not being dumpable it keeps its socket to
 * itself. The kernel reaps its children. It ends when it has been left alone. */
static int box_init(char *program)
{
    if (getpid() != 1) {
        (void)fputs("gangway-bridge: `box init` must be process 1\n", stderr);
        return EXIT_FAILURE;
    }
    close_from(LISTENER_FD + 1);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGCHLD, SIG_IGN) == SIG_ERR ||
        !take_stdio((int[]){null, null, null}))
        return complain("set up", "the box");
    unwrap_environment();
    for (;;) {
        if (poll(&(struct pollfd){LISTENER_FD, POLLIN, 0}, 1, IDLE_MS) > 0)
            serve_caller(program);
        else if (waitpid(-1, NULL, WNOHANG) < 0)
            _exit(EXIT_SUCCESS);
    }
}

/* ---- Outside ---- */

static int ask(int box, const char *verb, char *const *arguments)
{
    struct buf request = {.max = REQUEST_MAX - 1};
    buf_add(&request, verb, strlen(verb) + 1);
    for (; *arguments; arguments++)
        buf_add(&request, *arguments, strlen(*arguments) + 1);
    uint8_t code;
    bool is_answered = !request.failed &&
                       packet_send(box, request.data, request.len, (int[]){0, 1, 2}, STDIO_COUNT) &&
                       read_some(box, &code, 1) == 1;
    buf_free(&request);
    return is_answered ? code : EXIT_KILLED;
}

/* The box gets neither our terminal nor, where the kernel has them, our session's keys. */
static _Noreturn void become_box(int listener, char **command)
{
    (void)syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
    if (setsid() >= 0 && dup2(listener, LISTENER_FD) >= 0 && fcntl(LISTENER_FD, F_SETFD, 0) >= 0) {
        close_from(LISTENER_FD + 1);
        execvp(command[0], command);
    }
    complain("run", command[0]);
    _exit(EXIT_NO_EXEC);
}

/* If the command fails it says why, and the socket closes on our first request. */
static int box_open(int folder, const char *path, char **command)
{
    int listener = packet_listen(folder, SOCKET_NAME);
    int box = listener < 0 ? -1 : packet_connect(folder, SOCKET_NAME, 0);
    pid_t pid = box < 0 ? -1 : fork();
    if (pid < 0)
        return complain("make a box in", path);
    if (pid == 0)
        become_box(listener, command);
    close(listener);
    int status;
    if (ask(box, "run", (char *[]){"--version", NULL}) == EXIT_SUCCESS)
        return EXIT_SUCCESS;
    bool has_ended = waitpid(pid, &status, 0) == pid && WIFEXITED(status);
    return has_ended && WEXITSTATUS(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int box_main(int argc, char **argv)
{
    const char *verb = argc > 2 ? argv[2] : "";
    if (strcmp(verb, "init") == 0)
        return box_init(argv[0]);
    bool opens = strcmp(verb, "open") == 0, ends = strcmp(verb, "end") == 0;
    if (ends ? argc != 4 : argc < 5 || !(opens || strcmp(verb, "run") == 0)) {
        (void)fputs("gangway-bridge: `box` is for Gangway's provider bwrap\n", stderr);
        return EXIT_FAILURE;
    }
    int folder = open(argv[3], O_PATH | O_CLOEXEC);
    int box = folder < 0 ? -1 : packet_connect(folder, SOCKET_NAME, 0);
    if (box >= 0)
        return opens ? EXIT_SUCCESS : ask(box, verb, argv + 4);
    if (errno != ENOENT && errno != ECONNREFUSED)
        return complain("reach the box in", argv[3]);
    if (opens)
        return box_open(folder, argv[3], argv + 4);
    return fputs(CONNECT_ABSENT, stdout) < 0 ? EXIT_FAILURE : EXIT_NO_BRIDGE;
}
