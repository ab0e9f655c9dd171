#include "bridge/jobs/process/run.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/process/orphans.h"
#include "bridge/jobs/process/table.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/packet.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define SWEEP_MS   20
#define SWEEPS_MAX 250

static struct list runs = {&runs, &runs};
static struct alarm sweeper;

static void reap_children(uv_signal_t *handle, int number)
{
    (void)handle;
    (void)number;
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        continue;
}

bool runs_start(struct fault *fault)
{
    static uv_signal_t handle;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || !succeeds(-uv_signal_init(bridge.loop, &handle)) ||
        !succeeds(-uv_signal_start(&handle, reap_children, SIGCHLD)))
        return fault_set_errno(fault, errno, "cannot supervise processes");
    orphans_prepare();
    return true;
}

static void end(struct run *run)
{
    if (run->outcome == RUN_PENDING)
        run->outcome = RUN_LOST;
    run->is_live = false;
    list_remove(&run->node);
    run->changed(run);
}

/* ---- When a keeper dies, its tree becomes ours ---- */

static bool is_live_keeper(pid_t pid)
{
    LIST_EACH (struct run, run, &runs, node)
        if (run->keeper == pid && poller_is_open(&run->control))
            return true;
    return false;
}

/* One search serves all the runs that have lost their keeper, since nothing tells whose an orphan
 * was. */
static void sweep(struct alarm *alarm)
{
    bool has_survivors = orphans_kill(is_live_keeper);
    LIST_EACH (struct run, run, &runs, node) {
        if (poller_is_open(&run->control))
            continue;
        run->has_survivors = has_survivors || run->is_out_of_reach;
        if (has_survivors && ++run->sweeps < SWEEPS_MAX)
            alarm_set(alarm, SWEEP_MS, sweep);
        else
            end(run);
    }
}

/* ---- Talking to the keeper ---- */

static void note_report(struct run *run, const struct keeper_message *report)
{
    if (report->kind == KEEPER_STARTED) {
        run->pid = (pid_t)report->value;
    } else if (report->kind == KEEPER_EXITED) {
        run->outcome = RUN_EXITED;
        run->status = (int)report->value;
        run->out_of_memory = (enum oom_evidence)report->detail;
    } else if (report->kind == KEEPER_NOT_STARTED) {
        run->outcome = RUN_NOT_STARTED;
        run->status = (int)report->value;
        run->failed_step = (enum launch_step)report->detail;
    } else if (report->kind == KEEPER_DONE) {
        run->has_survivors = report->value;
        run->is_live = false;
        if (run->outcome == RUN_PENDING)
            run->outcome = RUN_LOST;
    } else if (report->kind == KEEPER_NOT_DURABLE) {
        bridge_log("the job of keeper %d would not outlive the bridge: %s", (int)run->keeper,
                   strerror((int)report->value));
        run->is_durable = false;
    }
}

static void let_go(struct run *run)
{
    run->is_durable = false;
    poller_close(&run->control);
    if (!run->is_live)
        list_remove(&run->node);
}

static void on_reports(struct poller *poller)
{
    struct run *run = CONTAINER_OF(poller, struct run, control);
    struct keeper_message report;
    int unwanted[HELD_COUNT];
    while (keeper_receive(poller->fd, &report, unwanted)) {
        held_close(unwanted);
        note_report(run, &report);
    }
    bool has_gone = errno != EAGAIN;
    if (has_gone && run->is_live) {
        bridge_log("keeper %d has died; stopping its processes", (int)run->keeper);
        alarm_set(&sweeper, 0, sweep);
    }
    if (has_gone || (!run->is_live && !run->is_durable))
        let_go(run);
    run->changed(run);
}

static bool order(struct run *run, enum keeper_message_kind kind, int64_t value)
{
    return poller_is_open(&run->control) && keeper_send(run->control.fd, kind, value);
}

bool run_signal(struct run *run, int number)
{
    return run->is_live && order(run, KEEPER_SIGNAL, number);
}

static void signal_keeper(const struct run *run, int number)
{
    if (run->keeper > 0) /* one in another namespace has no pid here */
        kill(run->keeper, number);
}

void run_stop(struct run *run, uint64_t grace_ms)
{
    if (!run->is_live || !poller_is_open(&run->control))
        return;
    signal_keeper(run, SIGCONT); /* its job may have stopped it */
    if (!order(run, KEEPER_STOP, (int64_t)grace_ms))
        signal_keeper(run, SIGTERM);
}

void run_close_stdin(struct run *run)
{
    if (run->is_durable && run->holds_stdin)
        run->holds_stdin = !order(run, KEEPER_CLOSE_STDIN, 0);
}

void run_release(struct run *run)
{
    if (!run->is_durable)
        return;
    if (!order(run, KEEPER_RELEASE, 0))
        signal_keeper(run, SIGTERM);
    let_go(run);
}

/* ---- Taking one over ---- */

static void watch(struct run *run)
{
    poller_want(&run->control, UV_READABLE);
    list_append(&runs, &run->node);
}

bool run_interview(struct run *run, int socket, int held[HELD_COUNT])
{
    struct process keeper = {0};
    *run = (struct run){.keeper = packet_peer(socket), .is_live = true, .is_durable = true};
    run->is_out_of_reach =
        !process_read(run->keeper, &keeper) || keeper.parent != getppid() || keeper.parent == 1;
    for (struct keeper_message report; keeper_receive(socket, &report, held);) {
        if (report.kind == KEEPER_HELD) {
            run->holds_stdin = held[HELD_STDIN] >= 0;
            return true;
        }
        note_report(run, &report);
    }
    return false;
}

bool run_adopt(struct run *run, int socket, void (*changed)(struct run *run))
{
    run->changed = changed;
    if (!poller_open(&run->control, socket, on_reports))
        return false;
    watch(run);
    return true;
}

/* ---- Starting one ---- */

/* The keeper starts with every signal blocked and none ignored, in a session of its own. */
static bool set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t all;
    sigfillset(&all);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID;
    return succeeds(posix_spawnattr_setsigmask(attributes, &all)) &&
           succeeds(posix_spawnattr_setsigdefault(attributes, &all)) &&
           succeeds(posix_spawnattr_setflags(attributes, flags));
}

/* Our own descriptors fill 0 to 4 from start-up on, so no source is overwritten before its turn. */
static bool spawn_keeper(struct run *run, const int fds[KEEPER_SPEC_FD + 1])
{
    char limit[24], orphan_ms[24];
    (void)snprintf(limit, sizeof limit, "%" PRIu64, bridge.open_files_limit);
    (void)snprintf(orphan_ms, sizeof orphan_ms, "%" PRIu64, run->is_durable ? bridge.orphan_ms : 0);
    char *argv[] = {KEEPER_NAME, limit, orphan_ms, (char *)bridge.state_dir, NULL};

    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    if (!succeeds(posix_spawnattr_init(&attributes)) ||
        !succeeds(posix_spawn_file_actions_init(&actions)))
        return false;

    bool ok = set_attributes(&attributes);
    for (int fd = 0; ok && fd <= KEEPER_SPEC_FD; fd++)
        ok = succeeds(posix_spawn_file_actions_adddup2(&actions, fds[fd], fd));
    ok = ok &&
         succeeds(posix_spawnp(&run->keeper, bridge.program, &actions, &attributes, argv, environ));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return ok;
}

bool run_start(struct run *run, const int stdio[3], int spec_fd, const int *held,
               void (*changed)(struct run *run))
{
    *run = (struct run){.changed = changed, .holds_stdin = held && held[HELD_STDIN] >= 0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;

    int fds[] = {stdio[0], stdio[1], stdio[2], ends[1], spec_fd};
    run->is_durable = held && keeper_send_held(ends[0], held);
    bool started = poller_open(&run->control, ends[0], on_reports) && spawn_keeper(run, fds);
    close_fd(&ends[1]);
    if (!started) {
        poller_close(&run->control);
        return false;
    }
    run->is_live = true;
    watch(run);
    return true;
}
