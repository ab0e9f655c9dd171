#include "bridge/jobs/process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/process/launch.h"
#include "bridge/jobs/process/oom.h"
#include "bridge/jobs/process/table.h"
#include "bridge/jobs/process/tether.h"
#include "bridge/os/system.h"

#define STRAY_DELAY_MS  20 /* after TERM to the group, before the search for the rest */
#define KILL_ROUND_MS   20
#define KILL_ROUNDS     250  /* what is left then is another user's, or stuck in the kernel */
#define HANGUP_DELAY_MS 500  /* after TERM, for a program on a terminal to end in its own way */
#define STEP_MAX_MS     1000 /* time is counted in steps, so a clock jump costs one at most */

enum phase { WATCHING, TERMING_GROUP, BEFORE_HANGUP, IN_GRACE, KILLING, DONE };

struct keeper {
    pid_t program; /* 0 once it has been reaped */
    struct tether tether;
    uint64_t orphan_ms, orphaned_for; /* how long it may be without a bridge, and has been */
    struct oom_baseline oom;
    uint64_t default_grace;
    bool has_terminal;
    enum phase phase;
    uint64_t wait_left; /* in this phase */
    uint64_t grace;
    pid_t termed_group;
    int kill_rounds;
    int ordered_signal; /* the last that a client sent */
};

static void finish(struct keeper *keeper, bool has_survivors)
{
    if (keeper->phase == DONE)
        return;
    keeper->phase = DONE;
    if (keeper->has_terminal)
        close(STDIN_FILENO);
    tether_report(&keeper->tether, KEEPER_DONE, has_survivors, 0);
}

/* A stopped process has to run again to act on TERM. */
static void terminate(pid_t target)
{
    kill(target, SIGTERM);
    kill(target, SIGCONT);
}

static void signal_descendants(int number, pid_t spared_group)
{
    struct process_table table;
    process_table_read(&table);
    process_table_keep_descendants(&table, getpid());
    for (size_t i = 0; i < table.count; i++) {
        const struct process *process = &table.processes[i];
        if (process->group == spared_group)
            continue;
        if (number == SIGTERM)
            terminate(process->pid);
        else
            kill(process->pid, number);
    }
    process_table_free(&table);
}

/* The group's id is safe to use only while its leader is our unreaped child. */
static void send_signal(struct keeper *keeper, int number)
{
    if (keeper->program)
        kill(-keeper->program, number);
    else
        signal_descendants(number, -1);
}

static void enter(struct keeper *keeper, enum phase phase, uint64_t wait)
{
    keeper->phase = phase;
    keeper->wait_left = wait;
}

/* Most trees are one group and end at once, which spares a search through all of /proc. */
static void stop(struct keeper *keeper, uint64_t grace)
{
    if (keeper->phase != WATCHING) {
        keeper->grace = min_u64(keeper->grace, grace);
        keeper->wait_left = min_u64(keeper->wait_left, grace);
        return;
    }
    keeper->grace = grace;
    keeper->termed_group = keeper->program ? keeper->program : -1;
    if (keeper->program)
        terminate(-keeper->program);
    enter(keeper, TERMING_GROUP, keeper->program ? STRAY_DELAY_MS : 0);
}

static void begin_grace(struct keeper *keeper)
{
    signal_descendants(SIGTERM, keeper->termed_group);
    uint64_t first_part = keeper->has_terminal ? min_u64(keeper->grace / 2, HANGUP_DELAY_MS) : 0;
    keeper->grace -= first_part;
    enter(keeper, BEFORE_HANGUP, first_part);
}

/* An interactive shell ignores TERM, but ends when its terminal hangs up. */
static void hang_up(struct keeper *keeper)
{
    if (keeper->has_terminal && keeper->program)
        send_signal(keeper, SIGHUP);
    enter(keeper, IN_GRACE, keeper->grace);
}

static void kill_all(struct keeper *keeper)
{
    if (++keeper->kill_rounds > KILL_ROUNDS) {
        finish(keeper, true);
        return;
    }
    if (keeper->program)
        send_signal(keeper, SIGKILL);
    signal_descendants(SIGKILL, -1);
    enter(keeper, KILLING, KILL_ROUND_MS);
}

static void end_phase(struct keeper *keeper)
{
    if (keeper->phase == TERMING_GROUP)
        begin_grace(keeper);
    else if (keeper->phase == BEFORE_HANGUP)
        hang_up(keeper);
    else
        kill_all(keeper);
}

static void report_exit(struct keeper *keeper, int status, bool is_alone)
{
    bool was_ordered = WIFSIGNALED(status) && WTERMSIG(status) == keeper->ordered_signal;
    enum oom_evidence evidence =
        was_ordered ? OOM_NONE : oom_judge(&keeper->oom, keeper->program, status, is_alone);
    tether_report(&keeper->tether, KEEPER_EXITED, status, (int)evidence);
    keeper->program = 0;
}

static void reap(struct keeper *keeper)
{
    int status, program_status = -1;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == keeper->program)
            program_status = status;
    bool is_alone = pid < 0 && errno == ECHILD;
    if (program_status >= 0)
        report_exit(keeper, program_status, is_alone);
    if (is_alone)
        finish(keeper, false);
}

static void take_signal(struct keeper *keeper, int fd)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != (ssize_t)sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD) {
        reap(keeper);
        return;
    }
    keeper->orphan_ms = 0;
    stop(keeper, keeper->default_grace);
}

static void take_order(struct keeper *keeper)
{
    struct keeper_message order;
    if (!tether_take(&keeper->tether, &order) || keeper->phase == DONE)
        return;
    if (order.kind == KEEPER_STOP) {
        stop(keeper, (uint64_t)order.value);
    } else {
        keeper->ordered_signal = (int)order.value;
        send_signal(keeper, keeper->ordered_signal);
    }
}

static void count_absence(struct keeper *keeper, uint64_t passed)
{
    struct tether *tether = &keeper->tether;
    keeper->orphaned_for = tether->control >= 0 ? 0 : keeper->orphaned_for + passed;
    if (tether->control < 0 && keeper->orphaned_for >= keeper->orphan_ms)
        tether_release(tether);
    if (tether_fd(tether) < 0)
        stop(keeper, keeper->default_grace);
}

static bool is_stopping(const struct keeper *keeper)
{
    return keeper->phase != WATCHING && keeper->phase != DONE;
}

static void supervise(struct keeper *keeper, int signals)
{
    struct tether *tether = &keeper->tether;
    while (keeper->phase != DONE || tether_is_durable(tether)) {
        struct pollfd fds[] = {{signals, POLLIN, 0}, {tether_fd(tether), POLLIN, 0}};
        bool is_orphaned = tether->control < 0, is_timed = is_stopping(keeper) || is_orphaned;
        uint64_t step = is_stopping(keeper) ? min_u64(keeper->wait_left, STEP_MAX_MS) : STEP_MAX_MS;
        uint64_t before = read_clock_us(CLOCK_MONOTONIC) / 1000;
        if (poll(fds, COUNT_OF(fds), is_timed ? (int)step : -1) < 0 && errno != EINTR)
            _exit(EXIT_FAILURE); /* the bridge takes the tree over */
        uint64_t passed = min_u64(read_clock_us(CLOCK_MONOTONIC) / 1000 - before, step);
        keeper->wait_left = excess(keeper->wait_left, passed);

        if (fds[0].revents)
            take_signal(keeper, signals);
        if (fds[1].revents)
            take_order(keeper);
        count_absence(keeper, is_orphaned ? passed : 0);
        if (is_stopping(keeper) && keeper->wait_left == 0)
            end_phase(keeper);
    }
}

/* Returns a descriptor on which the signals that matter arrive. The rest stay blocked. */
static int become_keeper(void)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    close_from(KEEPER_SPEC_FD + 1);
    if (prctl(PR_SET_NAME, KEEPER_NAME) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        fcntl(KEEPER_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(KEEPER_SPEC_FD, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    return signalfd(-1, &heard, SFD_CLOEXEC);
}

static void start_program(struct keeper *keeper, struct launch launch)
{
    keeper->program = launch.pid;
    keeper->default_grace = launch.grace_ms;
    keeper->has_terminal = isatty(STDIN_FILENO);
    if (launch.pid)
        tether_report(&keeper->tether, KEEPER_STARTED, launch.pid, 0);
    else
        tether_report(&keeper->tether, KEEPER_NOT_STARTED, launch.error, (int)launch.step);

    /* A terminal stays open, so that a program may close it and open it again. */
    for (int fd = keeper->has_terminal; fd <= STDERR_FILENO; fd++)
        close(fd);
    close(KEEPER_SPEC_FD);
    if (!launch.pid)
        finish(keeper, false);
}

void keeper_main(char *const argv[KEEPER_ARGC])
{
    struct keeper keeper = {.oom = oom_take_baseline(),
                            .orphan_ms = strtoull(argv[KEEPER_ORPHAN_MS], NULL, 10)};
    int signals = become_keeper();
    struct launch launch = {.step = LAUNCH_PREPARE, .error = errno};
    tether_init(&keeper.tether, KEEPER_CONTROL_FD);
    if (keeper.orphan_ms && !tether_make_durable(&keeper.tether, argv[KEEPER_STATE_DIR]))
        _exit(EXIT_SUCCESS);
    if (signals >= 0)
        launch = launch_program(KEEPER_SPEC_FD, strtoull(argv[KEEPER_OPEN_FILES], NULL, 10));
    start_program(&keeper, launch);
    supervise(&keeper, signals);
    _exit(EXIT_SUCCESS);
}
