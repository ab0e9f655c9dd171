#include "host/batch/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/timing.h"
#include "protocol/disk/disk.h"

#define SHUN_MS       MINUTE_MS
#define SETBACKS_MIN  3
#define SIGNAL_MAX    127
#define EXIT_SIGNALED 128
#define NS_PER_MS     1000000

/* ---- Stopping. What is static here and takes a runner wants its lock held. ---- */

static void stop(struct runner *runner, const gw_error *why, bool at_once)
{
    if (why && !runner->is_stopped && (at_once || !runner->is_closed))
        runner->trouble = *why;
    runner->is_closed = true;
    if (!at_once || (why && runner->is_stopped))
        return;
    runner->is_stopped = true;
    for (size_t i = 0; i < runner->worker_count; i++)
        if (runner->workers[i].task && (runner->signal || !runner->workers[i].is_tidying))
            gw_task_cancel(runner->workers[i].task, runner->signal);
    pthread_cond_broadcast(&runner->stopping);
}

void runner_stop(struct runner *runner, const gw_error *why, bool at_once)
{
    pthread_mutex_lock(&runner->lock);
    stop(runner, why, at_once);
    pthread_mutex_unlock(&runner->lock);
}

bool runner_is_stopped(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    bool is_stopped = runner->is_stopped;
    pthread_mutex_unlock(&runner->lock);
    return is_stopped;
}

void runner_cancel(struct runner *runner, int signal)
{
    pthread_mutex_lock(&runner->lock);
    if (!runner->signal)
        runner->signal = signal > 0 && signal <= SIGNAL_MAX ? signal : SIGINT;
    stop(runner, NULL, true);
    pthread_mutex_unlock(&runner->lock);
}

void runner_entrust(struct worker *worker, gw_task *task, bool is_tidying)
{
    struct runner *runner = worker->runner;
    pthread_mutex_lock(&runner->lock);
    worker->task = task;
    worker->is_tidying = is_tidying;
    if (task && (is_tidying ? runner->signal : runner->is_stopped))
        gw_task_cancel(task, runner->signal);
    pthread_mutex_unlock(&runner->lock);
}

/* ---- Telling ---- */

/* A full pipe is readable already. */
static void ring(const struct runner *runner)
{
    (void)write_all(runner->bell[1], "", 1);
}

static bool tell(struct runner *runner, struct buf *event)
{
    event_close(event);
    if (!runner->failure.code && events_append(&runner->events, event, &runner->failure))
        stop(runner, &runner->failure, true);
    buf_free(event);
    ring(runner);
    return !runner->failure.code;
}

bool runner_tell(struct runner *runner, struct buf *event)
{
    pthread_mutex_lock(&runner->lock);
    bool is_told = tell(runner, event);
    pthread_mutex_unlock(&runner->lock);
    return is_told;
}

/* A line that does not fit is taken back. The end of the batch writes them all anew, or says why.
 */
bool runner_tell_result(struct runner *runner, struct buf *event, const struct buf *result)
{
    pthread_mutex_lock(&runner->lock);
    off_t end = lseek(runner->results_fd, 0, SEEK_END);
    if (!write_all(runner->results_fd, result->data, result->len) &&
        ftruncate(runner->results_fd, end) != 0)
        close_fd(&runner->results_fd);
    bool is_told = tell(runner, event);
    pthread_mutex_unlock(&runner->lock);
    return is_told;
}

gw_code runner_look(struct runner *runner, gw_error *error)
{
    char rings[4 * KIB];
    while (read_some(runner->bell[0], rings, sizeof rings) == sizeof rings)
        continue;
    pthread_mutex_lock(&runner->lock);
    gw_code code = !runner->has_ended     ? GW_AGAIN
                   : runner->failure.code ? fail_as(error, &runner->failure)
                                          : GW_END;
    if (runner->has_ended)
        ring(runner);
    pthread_mutex_unlock(&runner->lock);
    return code;
}

/* ---- Who may begin, and where ---- */

static bool admits(struct runner *runner)
{
    double cap = runner->options.max_total_cost_usd, cost = runner->events.roster.status.cost_usd;
    gw_error why;
    if (cap > 0 && cost >= cap) {
        fail(&why, GW_ERR_LIMIT, "the batch has cost $%g, which reaches its cap of $%g", cost, cap);
        stop(runner, &why, false);
    }
    return !runner->is_closed;
}

bool runner_admit(struct worker *worker)
{
    pthread_mutex_lock(&worker->runner->lock);
    bool is_admitted = admits(worker->runner);
    pthread_mutex_unlock(&worker->runner->lock);
    return is_admitted;
}

static void unseat(struct worker *worker)
{
    if (worker->box)
        worker->box->guests--;
    worker->box = NULL;
}

static bool is_better_box(const struct shared_box *one, const struct shared_box *other,
                          uint64_t now)
{
    uint64_t one_free = max_u64(one->shunned_until_ms, now);
    uint64_t other_free = max_u64(other->shunned_until_ms, now);
    return one_free != other_free ? one_free < other_free : one->guests < other->guests;
}

const char *runner_seat(struct worker *worker)
{
    struct runner *runner = worker->runner;
    const struct attempt *attempt = worker->attempt;
    uint64_t now = calendar_now();
    pthread_mutex_lock(&runner->lock);
    unseat(worker);
    for (size_t i = 0; i < runner->box_count; i++) {
        struct shared_box *box = &runner->boxes[i];
        if (attempt->shown.state == GW_ATTEMPT_RUNNING
                ? strcmp(box->name, text_or(attempt->in, "")) == 0
                : !worker->box || is_better_box(box, worker->box, now))
            worker->box = box;
    }
    if (worker->box)
        worker->box->guests++;
    pthread_mutex_unlock(&runner->lock);
    return worker->box ? worker->box->name : NULL;
}

bool runner_back_off(struct worker *worker, uint64_t ms)
{
    struct runner *runner = worker->runner;
    uint64_t now = calendar_now(), due = now + ms;
    const struct timespec until = {.tv_sec = (time_t)(due / SECOND_MS),
                                   .tv_nsec = (long)(due % SECOND_MS * NS_PER_MS)};
    pthread_mutex_lock(&runner->lock);
    if (worker->box)
        worker->box->shunned_until_ms = now + SHUN_MS;
    while (!runner->is_stopped &&
           pthread_cond_timedwait(&runner->stopping, &runner->lock, &until) == 0)
        continue;
    bool goes_on = !runner->is_stopped;
    pthread_mutex_unlock(&runner->lock);
    return goes_on;
}

/* ---- The queue ---- */

static bool is_due(const struct runner *runner, const struct attempt *attempt,
                   gw_attempt_state state)
{
    if (runner_wants(runner, GW_BATCH_ABANDON))
        return attempt->name && state == GW_ATTEMPT_RUNNING;
    return attempt->is_counted && attempt->shown.state == state;
}

/* What is running comes first. Then each task has its first attempt before any has its second. */
static bool line_up(struct runner *runner)
{
    static const gw_attempt_state states[] = {GW_ATTEMPT_RUNNING, GW_ATTEMPT_WAITING};
    const struct roster *roster = &runner->events.roster;
    size_t most = 0;
    for (size_t i = 0; i < runner->input.count; i++)
        roster_at(roster, runner->input.lines[i].task)->line = &runner->input.lines[i];
    for (size_t i = 0; i < roster_count(roster); i++)
        most = (size_t)max_u64(most, roster_at(roster, i)->attempt_count);
    for (size_t round = 0; round < COUNT_OF(states) * most; round++)
        for (size_t i = 0; i < roster_count(roster); i++) {
            const struct batch_task *task = roster_at(roster, i);
            struct attempt **attempt =
                round % most < task->attempt_count ? &task->attempts[round % most] : NULL;
            if (attempt && is_due(runner, *attempt, states[round / most]))
                buf_add(&runner->queue, (const void *)attempt, sizeof(struct attempt *));
        }
    return !runner->queue.failed;
}

static size_t queue_length(const struct runner *runner)
{
    return runner->queue.len / sizeof(struct attempt *);
}

static bool take_next(struct worker *worker)
{
    struct runner *runner = worker->runner;
    unseat(worker);
    if (runner->is_stopped || runner->place == queue_length(runner))
        return false;
    worker->attempt = ((struct attempt **)(void *)runner->queue.data)[runner->place++];
    return runner_wants(runner, GW_BATCH_ABANDON) ||
           worker->attempt->shown.state == GW_ATTEMPT_RUNNING || admits(runner);
}

/* What befalls one attempt after another would befall them all, and may cost a sandbox each. */
static void count_setback(struct runner *runner, const gw_error *why)
{
    gw_error all;
    if (++runner->setbacks < SETBACKS_MIN)
        return;
    fail(&all, why->code, "%d attempts in a row could not be finished; the last: %s", SETBACKS_MIN,
         why->message);
    stop(runner, &all, false);
}

/* ---- The end ---- */

static int judge(struct runner *runner)
{
    const gw_batch_status *status = &runner->events.roster.status;
    bool is_abandoned = runner_wants(runner, GW_BATCH_ABANDON);
    bool is_finished = is_abandoned ? !runner->is_closed : status->waiting + status->running == 0;
    gw_error why;
    if (results_list(runner, &why)) {
        runner->trouble = why;
        return GW_EXIT_ERROR;
    }
    if (is_finished) {
        runner->trouble.code = GW_OK;
        return !is_abandoned && status->failed + status->errors ? GW_EXIT_TURN_FAILED : 0;
    }
    if (runner->signal)
        return EXIT_SIGNALED + runner->signal;
    if (!runner->trouble.code)
        fail(&runner->trouble, GW_ERR_CONFLICT, "some attempts could not be finished");
    return GW_EXIT_ERROR;
}

static void finish(struct runner *runner)
{
    gw_batch_status *status = &runner->events.roster.status;
    struct buf event = {0};
    status->exit_code = judge(runner);
    status->error = runner->trouble.code ? runner->trouble.message : NULL;
    if (status->error)
        gw_masker_apply(runner->masker, runner->trouble.message, strlen(status->error));
    if (results_summarize(runner, &runner->trouble))
        status->exit_code = GW_EXIT_ERROR;
    event_open(&event, GW_BATCH_END, NULL, runner->trouble.code ? runner->trouble.message : NULL);
    json_put_i64(&event, "exit_code", status->exit_code);
    tell(runner, &event);
    events_close(&runner->events);
    runner->has_ended = true;
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    struct runner *runner = worker->runner;
    bool is_abandoning = runner_wants(runner, GW_BATCH_ABANDON);
    pthread_mutex_lock(&runner->lock);
    while (take_next(worker)) {
        bool is_new = worker->attempt->shown.state == GW_ATTEMPT_WAITING;
        gw_error why = {0};
        pthread_mutex_unlock(&runner->lock);
        bool went_well = is_abandoning ? attempt_abandon(worker, &why) : attempt_run(worker, &why);
        pthread_mutex_lock(&runner->lock);
        if (went_well)
            runner->setbacks = 0;
        else if (is_abandoning)
            stop(runner, &why, false);
        else if (is_new)
            count_setback(runner, &why);
    }
    if (--runner->busy_count == 0)
        finish(runner);
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

/* ---- Starting ---- */

/* Signals are for the caller's threads. The batch makes do with as many workers as it can have. */
static gw_code start_workers(struct runner *runner, gw_error *error)
{
    size_t wanted = (size_t)max_u64(min_u64(runner->options.parallel, queue_length(runner)), 1);
    if (!(runner->workers = calloc(wanted, sizeof *runner->workers)))
        return fail_no_memory(error);
    sigset_t all, before;
    int trouble = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&runner->lock);
    for (struct worker *worker = runner->workers; !trouble && runner->worker_count < wanted;
         worker++) {
        worker->runner = runner;
        runner->worker_count += !(trouble = pthread_create(&worker->thread, NULL, work, worker));
    }
    runner->busy_count = runner->worker_count;
    pthread_mutex_unlock(&runner->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return runner->worker_count ? GW_OK
                                : fail_errno(error, trouble, "cannot start a thread for a batch");
}

static gw_code launch(struct runner *runner, const gw_batch_options *options, struct events *reader,
                      gw_error *error)
{
    struct buf opening = {0};
    int status = uv_pipe(runner->bell, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
    gw_code code = status ? fail_errno(error, -status, "cannot make a pipe for a batch")
                          : runner_prepare(runner, options, &opening, error);
    if (!code && !(code = events_open_to_read(reader, runner->out, error)) &&
        !(code = events_catch_up(reader, error)))
        code = events_append(&runner->events, &opening, error);
    buf_free(&opening);
    if (code || (code = results_list(runner, error)))
        return code;
    return line_up(runner) ? start_workers(runner, error) : fail_no_memory(error);
}

gw_code runner_start(const gw_batch_options *options, struct events *reader, struct runner **runner,
                     gw_error *error)
{
    gw_error why;
    if (!(*runner = malloc(sizeof **runner)))
        return fail_no_memory(error);
    **runner = (struct runner){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .stopping = PTHREAD_COND_INITIALIZER,
                               .results_fd = -1,
                               .bell = {-1, -1}};
    return launch(*runner, options, reader, &why) ? fail_as(error, &why) : GW_OK;
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    runner_cancel(runner, 0);
    for (size_t i = 0; i < runner->worker_count; i++)
        pthread_join(runner->workers[i].thread, NULL);
    pthread_cond_destroy(&runner->stopping);
    pthread_mutex_destroy(&runner->lock);
    close_fd(&runner->bell[0]);
    close_fd(&runner->bell[1]);
    close_fd(&runner->results_fd);
    events_close(&runner->events);
    input_free(&runner->input);
    plan_free(&runner->base);
    gw_masker_free(runner->masker);
    secrets_free(&runner->secrets);
    string_list_free(&runner->texts);
    string_list_free(&runner->firm_keys);
    buf_free(&runner->queue);
    free(runner->workers);
    free(runner->boxes);
    free(runner->out);
    free(runner);
}
