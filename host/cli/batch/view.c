#include "host/cli/batch/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Events ---- */

static void print_json(struct batch_view *view, const char *json)
{
    if (!view->stdout_status)
        view->stdout_status = print_json_text(json);
}

static void print_json_event(struct batch_view *view, const gw_batch_event *event)
{
    char *result = NULL;
    if (event->type == GW_BATCH_RESULT)
        (void)gw_batch_result(view->batch, event->attempt, &result, NULL);
    print_json(view, result ? result : event->json);
    free(result);
}

static void add_news(struct buf *line, const gw_batch_event *event)
{
    const gw_attempt *attempt = event->attempt;
    switch (event->type) {
    case GW_BATCH_START:
    case GW_BATCH_JOIN:
        buf_printf(line, "%s as %s", event->type == GW_BATCH_START ? "started" : "continued",
                   attempt->name);
        if (strcmp(attempt->sandbox, attempt->name) != 0)
            buf_printf(line, ", in %s", attempt->sandbox);
        break;
    case GW_BATCH_STEP:
    case GW_BATCH_ACTIVITY:
        buf_add_text(line, attempt->step ? attempt->step : "");
        break;
    case GW_BATCH_LEFT:
        buf_printf(line, "left running as %s", attempt->name);
        break;
    case GW_BATCH_RESULT:
        buf_printf(line, "%s after ", gw_attempt_state_name(attempt->state));
        add_duration(line, attempt->duration_ms);
        if (attempt->cost_usd >= 0)
            buf_printf(line, ", $%.2f", attempt->cost_usd);
        if (attempt->name)
            buf_printf(line, ", and kept as %s", attempt->name);
        break;
    default:
        buf_add_text(line, event->type == GW_BATCH_FAULT   ? "to be tried again"
                           : event->type == GW_BATCH_RESET ? "waiting again"
                           : event->type == GW_BATCH_CLEAR ? "cleared away"
                                                           : "");
    }
}

static bool is_in_table(const gw_batch_event *event)
{
    return event->type == GW_BATCH_START || event->type == GW_BATCH_JOIN ||
           event->type == GW_BATCH_STEP || event->type == GW_BATCH_ACTIVITY;
}

/* Some come from every task, with only a name changed, and would drive all else off the screen. */
static bool is_repeated(struct batch_view *view, const gw_batch_event *event)
{
    enum { START_LEN = 40 };
    char start[START_LEN + 3];
    if (event->type != GW_BATCH_WARNING || !event->text)
        return false;
    (void)snprintf(start, sizeof start, "\n%.*s\n", START_LEN, event->text);
    if (strstr(buf_text(&view->warned), start))
        return true;
    if (view->warned.len < 4 * KIB)
        buf_add_text(&view->warned, start);
    return false;
}

static void say_begin(const gw_batch_status *status)
{
    uint64_t done = status->passed + status->failed + status->errors;
    struct buf line = {0};
    buf_printf(&line, "%zu task%s", status->task_count, status->task_count == 1 ? "" : "s");
    if (status->attempts > 1)
        buf_printf(&line, " with %" PRIu64 " attempts each", status->attempts);
    buf_printf(&line, ", %" PRIu64 " at a time", status->parallel);
    if (done + status->running)
        buf_printf(&line, "; %" PRIu64 " done before, and %" PRIu64 " to continue", done,
                   status->running);
    cli_say("%s", buf_text(&line));
    buf_free(&line);
}

static void say_event(const gw_batch_status *status, const gw_batch_event *event)
{
    struct buf line = {0};
    if (event->attempt) {
        add_label(&line, status, event->attempt);
        buf_add_text(&line, ": ");
    }
    size_t start = line.len;
    if (event->type == GW_BATCH_WARNING)
        buf_add_text(&line, "warning");
    else if (event->attempt)
        add_news(&line, event);
    if (event->text)
        buf_printf(&line, "%s%s", line.len > start ? ": " : "", event->text);
    cli_say("%s", buf_text(&line));
    buf_free(&line);
}

void batch_view_event(struct batch_view *view, const gw_batch_event *event)
{
    if (event->type == GW_BATCH_END ||
        (view->is_live && (is_in_table(event) || is_repeated(view, event))))
        return;
    batch_table_erase(view);
    if (view->is_json)
        print_json_event(view, event);
    else if (event->type != GW_BATCH_BEGIN)
        say_event(gw_batch_describe(view->batch), event);
    else if (!cli_has(view->cli, "abandon"))
        say_begin(gw_batch_describe(view->batch));
}

/* ---- The summary ---- */

static void add_task(struct buf *out, const struct batch_view *view, const gw_batch_task *task,
                     uint64_t attempts, int id_width)
{
    const gw_attempt *best = task->attempts[task->best - 1];
    uint64_t passed = 0;
    for (uint64_t i = 0; i < attempts; i++)
        passed += task->attempts[i]->state == GW_ATTEMPT_PASSED;
    buf_printf(out, "%-*s  %-6s  ", id_width, task->id, gw_attempt_state_name(best->state));
    if (attempts > 1)
        buf_printf(out, "%" PRIu64 " of %" PRIu64 "  best: ", passed, attempts);
    buf_printf(out, "%s%s%s/%" PRIu64 "\n", view->out,
               view->out[strlen(view->out) - 1] == '/' ? "" : "/", task->id, task->best);
}

static void add_rates(struct buf *out, gw_batch *batch, const gw_batch_status *status)
{
    if (status->passed + status->failed == 0)
        return;
    buf_printf(out, "pass rate %.1f%%",
               100.0 * (double)status->passed / (double)(status->passed + status->failed));
    for (uint64_t k = 1; status->attempts > 1 && k < 2 * status->attempts; k *= 2)
        buf_printf(out, ", pass@%" PRIu64 " %.1f%%", min_u64(k, status->attempts),
                   100 * gw_batch_pass_at(batch, min_u64(k, status->attempts)));
    buf_printf(out, "%s\n", status->errors ? "; errors are left out" : "");
}

static int print_summary(struct batch_view *view, const gw_batch_status *status)
{
    struct buf out = {0};
    bool is_finished = status->waiting + status->running == 0;
    int id_width = 0;
    for (size_t i = 0; i < status->task_count; i++)
        id_width = (int)max_u64((uint64_t)id_width, strlen(status->tasks[i]->id));
    for (size_t i = 0; is_finished && i < status->task_count; i++)
        if (status->tasks[i]->best)
            add_task(&out, view, status->tasks[i], status->attempts, id_width);
    add_counts(&out, status);
    buf_add_char(&out, '\n');
    if (is_finished)
        add_rates(&out, view->batch, status);
    return print_text_and_free(&out);
}

static void say_what_is_left(const struct batch_view *view, const gw_batch_status *status)
{
    if (status->error)
        cli_fail("%s", status->error);
    if (cli_has(view->cli, "abandon"))
        cli_say("not all could be destroyed: the same command tries again");
    else
        cli_say("the batch is not finished: the same command continues it%s",
                status->running ? ", and with --abandon destroys what is left running" : "");
}

int batch_view_end(struct batch_view *view)
{
    const gw_batch_status *status = gw_batch_describe(view->batch);
    char *json = NULL;
    batch_table_erase(view);
    if (view->is_json && gw_batch_summary(view->batch, &json, &view->cli->error))
        return cli_report(view->cli);
    if (json)
        print_json(view, json);
    else
        view->stdout_status = print_summary(view, status);
    free(json);
    if (status->exit_code > 1)
        say_what_is_left(view, status);
    return status->exit_code > 1 || !view->stdout_status ? status->exit_code : view->stdout_status;
}
