#include "bridge/guardian.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/process/keepers.h"
#include "bridge/jobs/process/orphans.h"
#include "bridge/jobs/process/table.h"
#include "bridge/os/bridge.h"
#include "bridge/os/daemon.h"
#include "bridge/os/log.h"
#include "bridge/os/packet.h"
#include "protocol/disk/disk.h"

#define GUARDIAN_NAME "gangway-guard"
#define FAILURES_MAX  5
#define PAUSE_MS      20 /* before each new bridge, doubled for each failure */
#define SWEEP_MS      20
#define SWEEPS_MAX    250

enum { OURS, BRIDGES };

static int channel[2] = {-1, -1};

static struct {
    pid_t bridge;
    int signals, sweeps_left;
    int caller;        /* the last that asked a bridge to end */
    unsigned failures; /* in a row, to get as far as listening */
    bool is_listening, has_listened;
} guardian;

/* ---- In the bridge ---- */

void guardian_report(void)
{
    packet_send(channel[BRIDGES], &bridge.ending, sizeof bridge.ending, NULL, 0);
}

void guardian_hold(int fd)
{
    packet_send(channel[BRIDGES], &bridge.ending, sizeof bridge.ending, &fd, 1);
}

static bool become_bridge(const char *name, pid_t tied_to, struct fault *fault)
{
    close_fd(&guardian.signals);
    close_fd(&channel[OURS]);
    orphans_forget();
    if (prctl(PR_SET_NAME, name) < 0 || (tied_to && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
        return fault_set_errno(fault, errno, "cannot set the process up");
    return !tied_to || getppid() == tied_to || fault_set(fault, FAULT_CLOSED, "it was killed");
}

/* ---- In the guardian ---- */

/* Descriptors that come along are never closed. */
static void take_reports(void)
{
    enum ending ending;
    for (int held; packet_receive(channel[OURS], &ending, sizeof ending, &held, 1) > 0;) {
        if (held >= 0)
            guardian.caller = held;
        if (!guardian.has_listened)
            daemon_follow();
        log_forget();
        guardian.is_listening = guardian.has_listened = true;
        bridge.ending = ending > bridge.ending ? ending : bridge.ending;
    }
}

static bool is_ours(pid_t pid)
{
    char name[32];
    process_read_entry(pid, "comm", name, sizeof name);
    return pid == guardian.bridge || strcmp(name, KEEPER_NAME "\n") == 0;
}

/* The keepers of a dead bridge become our children, and so does the tree of one that is killed. */
static bool reap(int *bridge_status)
{
    bool has_ended = false;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (status != 0)
            guardian.sweeps_left = SWEEPS_MAX;
        if (pid == guardian.bridge) {
            *bridge_status = status;
            has_ended = true;
        }
    }
    return has_ended;
}

static void take_signals(void)
{
    struct signalfd_siginfo info;
    while (read(guardian.signals, &info, sizeof info) > 0) {
        if (info.ssi_signo != SIGCHLD) {
            bridge.ending = STOPPING;
            kill(guardian.bridge, SIGTERM);
        }
    }
}

/* Returns its wait status. */
static int await_bridge(void)
{
    int status = 0;
    for (bool has_ended = false; !has_ended;) {
        struct pollfd fds[] = {{guardian.signals, POLLIN, 0}, {channel[OURS], POLLIN, 0}};
        (void)poll(fds, COUNT_OF(fds), guardian.sweeps_left ? SWEEP_MS : -1);
        take_signals();
        has_ended = reap(&status);
        take_reports();
        if (guardian.sweeps_left)
            guardian.sweeps_left = orphans_kill(is_ours) ? guardian.sweeps_left - 1 : 0;
    }
    return status;
}

/* The port and the lock were opened before the channel, and so are closed before what it brought.
 */
static _Noreturn void finish(int code)
{
    for (int fd = STDERR_FILENO + 1; fd < channel[OURS]; fd++)
        close(fd);
    _exit(code);
}

/* The successor has its turn, and answers once it listens. If it ends instead, we serve on. */
static void await_successor(void)
{
    char answer;
    struct pollfd fd = {guardian.caller, POLLIN, 0};
    if (packet_send(fd.fd, "", 1, NULL, 0) && poll(&fd, 1, -1) > 0 &&
        recv(fd.fd, &answer, 1, 0) == 1)
        finish(EXIT_SUCCESS);
    bridge_log("its successor did not start, so the bridge goes on");
    close_fd(&guardian.caller);
    bridge.ending = SERVING;
}

static void judge(int status)
{
    if (bridge.ending == HANDING_OVER)
        await_successor();
    else if (WIFEXITED(status) && (guardian.is_listening || !guardian.has_listened))
        finish(WEXITSTATUS(status)); /* one that could not start has said why */
    if (WIFSIGNALED(status))
        bridge_log("process %d was ended by signal %d", (int)guardian.bridge, WTERMSIG(status));
    guardian.failures = guardian.is_listening ? 0 : guardian.failures + 1;
    guardian.is_listening = false;
}

static bool become_guardian(char name[16])
{
    sigset_t heard;
    struct sigaction hangup;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    sigaddset(&heard, SIGINT);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&heard, SIGHUP); /* not under nohup */
    orphans_prepare();
    return signal(SIGCHLD, SIG_DFL) != SIG_ERR && sigprocmask(SIG_BLOCK, &heard, NULL) == 0 &&
           (guardian.signals = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK)) >= 0 &&
           socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, channel) == 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_GET_NAME, name) == 0 &&
           prctl(PR_SET_NAME, GUARDIAN_NAME) == 0;
}

bool guardian_begin(bool is_tied, struct fault *fault)
{
    char name[16];
    pid_t self = getpid();
    if (!become_guardian(name))
        return fault_set_errno(fault, errno, "cannot set the process up");
    while (guardian.failures < FAILURES_MAX) {
        guardian.bridge = fork();
        if (guardian.bridge == 0)
            return become_bridge(name, is_tied ? self : 0, fault);
        if (guardian.bridge > 0)
            judge(await_bridge());
        else if (guardian.has_listened)
            guardian.failures++;
        else
            return fault_set_errno(fault, errno, "cannot start its process and threads");
        usleep((PAUSE_MS << guardian.failures) * 1000);
    }
    return fault_set(fault, FAULT_IO, "the bridge died %d times before it listened; giving up",
                     FAILURES_MAX);
}
