/* Our stdio, signals and ending as the CLI's. No write blocks: a caller that is slow to read must
 * not stop the link, on which the model's calls may depend. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/cli/box/box.h"
#include "host/cli/wrap/wrap.h"
#include "protocol/base/signals.h"

#define READ_MAX (64 * KIB)
#define GOES_ON  (-1)
#define STUCK_MS 1000 /* without a byte taken, before a caller may count as no longer reading */

/* Those that are passed on, and then others that a CLI may die of. */
static const struct {
    int number;
    const char *name;
} signals[] = {
    {SIGINT, "INT"},   {SIGTERM, "TERM"}, {SIGHUP, "HUP"},   {SIGQUIT, "QUIT"}, {SIGUSR1, "USR1"},
    {SIGUSR2, "USR2"}, {SIGALRM, "ALRM"}, {SIGXCPU, "XCPU"}, {SIGKILL, "KILL"}, {SIGABRT, "ABRT"},
    {SIGSEGV, "SEGV"}, {SIGBUS, "BUS"},   {SIGILL, "ILL"},   {SIGTRAP, "TRAP"}, {SIGPIPE, "PIPE"},
};

struct run {
    struct cli *cli;
    const char *self;
    gw_client *client;
    struct watchdog watchdog;
    gw_wrap *wrap;
    const gw_record *piece; /* that is being written, or NULL */
    size_t written;
    uint64_t last_written_ms;
    bool has_stdin, was_signalled, drops_output;
    int stdout_trouble;
    int status;       /* GOES_ON, or our exit code */
    int fatal_signal; /* to die of in its place, or 0 */
    bool leaves_job;  /* to the watchdog */
};

static void end_by_signal(struct run *run, int number)
{
    run->fatal_signal = number;
    run->status = EXIT_SIGNALED + number;
}

static void die_of(int number)
{
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* our memory would tell nothing */
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* A second one that cannot get through is for us. */
static void take_signal(struct run *run)
{
    int number = cli_take_signal(run->cli);
    bool has_ended = gw_job_result(gw_wrap_job(run->wrap)) != NULL;
    if (run->was_signalled && (has_ended || gw_client_ready(run->client, 0, NULL) != GW_OK)) {
        run->leaves_job = !has_ended;
        end_by_signal(run, number);
        return;
    }
    run->was_signalled = true;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (signals[i].number == number)
            gw_wrap_signal(run->wrap, signals[i].name, NULL);
    }
}

static void take_result(struct run *run)
{
    const gw_job *job = gw_wrap_job(run->wrap);
    const gw_result *result = gw_job_result(job);
    run->status = result->status;
    if (result->out_of_memory ||
        (result->reason != GW_JOB_EXITED && result->reason != GW_JOB_SIGNALED))
        cli_say("job %s: %s", gw_job_id(job), result->message);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (signal_number(signals[i].name) == result->signal)
            end_by_signal(run, signals[i].number);
    }
    if (run->stdout_trouble) {
        run->fatal_signal = 0;
        errno = run->stdout_trouble;
        run->status = stdout_failure();
    }
}

static void take_piece(struct run *run)
{
    gw_code code = gw_wrap_next(run->wrap, &run->piece, 0, &run->cli->error);
    run->written = 0;
    run->last_written_ms = cli_now_ms();
    if (code == GW_END)
        take_result(run);
    else if (code && code != GW_AGAIN && code != GW_ERR_CANCELLED)
        run->status = cli_report(run->cli);
}

static int destination(const gw_record *piece)
{
    return piece->type == GW_RECORD_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
}

/* Once nobody reads stdout the CLI is ended, but heard out, so that its files still come back. */
static void write_some(struct run *run)
{
    size_t left = run->piece->len - run->written;
    int fd = destination(run->piece);
    ssize_t len = write(fd, run->piece->data + run->written, min_u64(left, PIPE_BUF));
    if (len < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (len < 0 && fd == STDOUT_FILENO && !run->stdout_trouble) {
        run->stdout_trouble = errno;
        gw_wrap_signal(run->wrap, "TERM", NULL);
    }
    run->written += len < 0 ? left : (size_t)len;
    run->last_written_ms = cli_now_ms();
    if (run->written == run->piece->len)
        run->piece = NULL;
}

/* A caller may stop reading, signal the CLI, and wait for its end. What the CLI had still to write
 * would be lost with it, and must not keep us alive. */
static void drop_output_if_ended(struct run *run)
{
    gw_job_list *list;
    if (cli_now_ms() - run->last_written_ms < STUCK_MS)
        return;
    gw_code code = gw_jobs(run->client, gw_job_id(gw_wrap_job(run->wrap)), &list, NULL);
    run->drops_output = code ? code != GW_ERR_CANCELLED : list->count && list->jobs[0]->result;
    run->last_written_ms = cli_now_ms();
    gw_job_list_free(list);
}

static void read_stdin(struct run *run)
{
    static char input[READ_MAX];
    size_t room = min_u64(gw_wrap_room(run->wrap), sizeof input);
    if (room == 0)
        return;
    ssize_t len = read(STDIN_FILENO, input, room);
    if (len > 0 && gw_wrap_write(run->wrap, input, (size_t)len, &run->cli->error)) {
        run->status = cli_report(run->cli);
    } else if (len == 0 || (len < 0 && errno == ECONNRESET)) {
        run->has_stdin = false;
        gw_wrap_close_stdin(run->wrap);
    } else if (len < 0 && errno != EINTR && errno != EAGAIN) {
        run->status = cli_fail("cannot read stdin: %s", strerror(errno));
    }
}

static void wait_for_work(struct run *run)
{
    struct pollfd fds[] = {
        {.fd = run->has_stdin && gw_wrap_room(run->wrap) ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = run->piece ? destination(run->piece) : -1, .events = POLLOUT},
    };
    bool may_be_stuck = run->piece && run->was_signalled;
    cli_poll(run->cli, fds, COUNT_OF(fds), may_be_stuck ? STUCK_MS : GW_FOREVER);
    if (fds[0].revents)
        read_stdin(run);
    if (fds[1].revents && run->piece)
        write_some(run);
    else if (may_be_stuck)
        drop_output_if_ended(run);
    if (cli_pending_signal())
        take_signal(run);
}

static void on_named(void *user, const char *name)
{
    struct run *run = user;
    run->watchdog = watchdog_start(run->cli, run->self, name);
}

int run_as_cli(struct cli *cli, const char *self, gw_client *client, gw_wrap_options options)
{
    struct run run = {.cli = cli,
                      .self = self,
                      .client = client,
                      .watchdog.leash = -1,
                      .has_stdin = !(options.flags & GW_WRAP_NO_STDIN),
                      .status = GOES_ON};
    options.named = on_named;
    options.user = &run;
    cli_catch_signals(cli);
    cli_catch_rare_signals(cli);
    if (gw_wrap_start(client, &options, &run.wrap, &cli->error)) {
        run.status = cli_report(cli);
        run.fatal_signal = cli_take_signal(cli);
    }
    while (run.status == GOES_ON) {
        if (!run.piece || run.drops_output)
            take_piece(&run);
        if (run.status == GOES_ON && !(run.piece && run.drops_output))
            wait_for_work(&run);
    }
    gw_wrap_close(run.wrap);
    if (!run.leaves_job)
        watchdog_call_off(&run.watchdog);
    if (run.fatal_signal) {
        cli_disconnect(cli);
        die_of(run.fatal_signal);
    }
    return run.status;
}
