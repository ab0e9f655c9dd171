/* The loop of `gangway run`: the task's events come out, and signals and stdin go in. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/run/run.h"

#define EVENTS_AT_ONCE 256 /* before signals and stdin get a turn */
#define ECHO_MS        500 /* `timeout` and a closing terminal each send one signal twice */

static void cancel(struct cli_run *run, int signal)
{
    if (run->signal && cli_now_ms() - run->signalled_at < ECHO_MS)
        return;
    run->signal = signal;
    run->signalled_at = cli_now_ms();
    run->input = INPUT_NONE;
    gw_task_cancel(run->task, signal);
}

void run_lose_stdout(struct cli_run *run, int status)
{
    if (run->stdout_status)
        return;
    run->stdout_status = status;
    if (run->task && !run->signal && !cli_pending_signal())
        cancel(run, SIGPIPE);
}

static void take_signal(struct cli_run *run)
{
    int number = cli_take_signal(run->cli);
    agent_view_break(&run->view);
    if (run->asking.len)
        fputc('\n', stderr);
    buf_clear(&run->asking);
    cancel(run, number);
}

/* ---- Stdin ---- */

static bool is_listening(const struct cli_run *run)
{
    if (run->input == INPUT_JSON)
        return run->is_turn_running && !run->awaits_reply;
    return run->input == INPUT_ANSWERS && run->asking.len;
}

static gw_code pass_on(struct cli_run *run, const char *line, size_t len, gw_error *error)
{
    if (run->input == INPUT_JSON) {
        run->awaits_reply = len > 0;
        return len ? gw_task_command(run->task, line, len, error) : GW_OK;
    }
    const char *reason;
    bool allow = read_answer(line, &reason);
    gw_code code = gw_task_answer(run->task, run->asking.data, allow, reason, error);
    buf_clear(&run->asking);
    return code;
}

static void leave(struct cli_run *run)
{
    if (run->asking.len)
        fputc('\n', stderr);
    buf_clear(&run->asking);
    run->input = INPUT_NONE;
    gw_task_leave(run->task);
}

/* One line at a time, so that a flood on stdin waits there. */
static void take_lines(struct cli_run *run)
{
    size_t len;
    for (char *line; is_listening(run) && (line = lines_next(&run->lines, &len));) {
        if (pass_on(run, line, len, &run->cli->error)) {
            cli_report(run->cli);
            leave(run);
        }
    }
    if (is_listening(run) && run->lines.has_ended)
        leave(run);
}

/* ---- Events ---- */

static void take_question(struct cli_run *run, const gw_event *request)
{
    agent_view_break(&run->view);
    buf_clear(&run->asking);
    if (run->input == INPUT_ANSWERS && request->type == GW_EVENT_APPROVAL_REQUEST &&
        buf_add_text(&run->asking, request->id))
        ask_person(request);
    else if (run->input == INPUT_NONE && !run->signal)
        say_pending(buf_text(&run->sandbox), request);
}

static void take_event(struct cli_run *run, const gw_task_event *event)
{
    const gw_event *agent = event->agent;
    if (event->type == GW_TASK_QUESTION)
        take_question(run, agent);
    if (event->type == GW_TASK_REPLY)
        run->awaits_reply = false;
    if (event->step == GW_STEP_AGENT && event->type <= GW_TASK_STEP_END)
        run->is_turn_running = event->type == GW_TASK_STEP_START;
    if (event->type == GW_TASK_AGENT && agent->type == GW_EVENT_APPROVAL_OUTCOME &&
        run->asking.len && strcmp(agent->id, run->asking.data) == 0) {
        buf_clear(&run->asking);
        fputs("(settled elsewhere)\n", stderr);
    }
    run_show(run, event);
}

/* A reader of the events that has gone is noticed even while there are none. */
static void wait_for_news(struct cli_run *run, int timeout_ms)
{
    bool watches_stdout = run->view.style == VIEW_JSON && !run->stdout_status;
    struct pollfd fds[] = {
        {.fd = gw_task_fd(run->task), .events = POLLIN},
        {.fd = is_listening(run) ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = watches_stdout ? STDOUT_FILENO : -1},
    };
    cli_poll(run->cli, fds, COUNT_OF(fds), timeout_ms);
    if (cli_pending_signal())
        take_signal(run);
    else if (fds[2].revents & (POLLERR | POLLHUP))
        run_lose_stdout(run, EXIT_SIGNALED + SIGPIPE);
    else if (fds[1].revents && !lines_read(&run->lines))
        leave(run);
}

int run_follow(struct cli_run *run)
{
    for (;;) {
        const gw_task_event *event;
        gw_code code = GW_OK;
        for (int i = 0; code == GW_OK && i < EVENTS_AT_ONCE && !cli_pending_signal(); i++) {
            if ((code = gw_task_next(run->task, &event, 0, &run->cli->error)))
                break;
            take_event(run, event);
            if (event->type == GW_TASK_RESULT)
                return run->stdout_status && (!run->signal || run->signal == SIGPIPE)
                           ? run->stdout_status
                           : event->result->exit_code;
        }
        if (code > GW_AGAIN)
            return run_show_failure(run);
        take_lines(run);
        wait_for_news(run, code == GW_OK ? 0 : GW_FOREVER);
    }
}
