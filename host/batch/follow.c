/* The named task behind an attempt: starting it, telling what it does, and clearing it away. */
#include <string.h>
#include <unistd.h>

#include "host/batch/runner.h"
#include "host/sandbox/take_up.h"
#include "host/task/record.h"

/* ---- Telling ---- */

static void tell(struct worker *worker, gw_batch_event_type type, gw_step step, const char *text,
                 const char *session)
{
    struct buf event = {0};
    event_open(&event, type, worker->attempt, NULL);
    put_brief(&event, "text", worker->runner, text,
              type >= GW_BATCH_WARNING ? sizeof(gw_error) : BRIEF_MAX);
    json_put_text(&event, "step", step ? gw_step_name(step) : worker->attempt->step);
    json_put_text(&event, "session", session);
    runner_tell(worker->runner, &event);
}

/* A session's jobs are named SESSION.N. */
static void tell_activity(struct worker *worker, const gw_event *event)
{
    struct buf text = {0}, session = {0};
    const char *dot = event->job ? strrchr(event->job, '.') : NULL;
    if (event->type == GW_EVENT_TOOL_CALL)
        buf_printf(&text, "%s %s", text_or(event->name, "a tool"), text_or(event->summary, ""));
    else if (event->type == GW_EVENT_RETRY)
        buf_printf(&text, "calling the model again: %s", text_or(event->text, ""));
    else if (event->type == GW_EVENT_STALL)
        buf_add_text(&text, text_or(event->text, "silent"));
    else if (event->type == GW_EVENT_TURN_START)
        buf_add_text(&text, "thinking");
    if (text.len && dot && !worker->attempt->session)
        buf_add(&session, event->job, (size_t)(dot - event->job));
    if (text.len)
        tell(worker, GW_BATCH_ACTIVITY, GW_STEP_AGENT, text.data, session.data);
    buf_free(&session);
    buf_free(&text);
}

static void tell_event(struct worker *worker, const gw_task_event *event)
{
    if (event->type == GW_TASK_STEP_START)
        tell(worker, GW_BATCH_STEP, event->step, event->text, NULL);
    else if (event->type == GW_TASK_STEP_END && event->failed)
        worker->failed_step = event->step;
    else if (event->type == GW_TASK_AGENT)
        tell_activity(worker, event->agent);
    else if (event->type == GW_TASK_LOG)
        tell(worker,
             event->level == GW_LOG_WARNING ? GW_BATCH_WARNING
             : event->level == GW_LOG_INFO  ? GW_BATCH_ACTIVITY
                                            : GW_BATCH_NOTE,
             event->step, event->text, NULL);
}

/* ---- Running ---- */

/* A host that has no record of the task would begin it afresh if its sandbox were gone. */
static gw_code check_not_lost(const struct attempt *attempt, gw_provider *provider, gw_error *error)
{
    struct task_record record = {0};
    gw_sandbox *sandbox = NULL;
    gw_code code = record_open(&record, provider, attempt->name, true, error);
    record_close(&record);
    if (code == GW_ERR_NOT_FOUND && !attempt->in)
        code = sandbox_find(provider, attempt->kind, attempt->name, &sandbox, error);
    gw_sandbox_close(sandbox);
    if (code == GW_ERR_NOT_FOUND)
        return fail(error, GW_ERR_GONE, "the task %s is not to be found, so its outcome is unknown",
                    attempt->name);
    return code;
}

static gw_code start_order(struct worker *worker, struct batch_order *order, gw_task **task,
                           gw_error *error)
{
    const struct attempt *attempt = worker->attempt;
    struct buf patch = {0}, recording = {0};
    gw_code code = exact_patch_path(&patch, worker) && attempt_path(&recording, worker->runner->out,
                                                                    &attempt->shown, RECORDING_FILE)
                       ? GW_OK
                       : fail_no_memory(error);
    order->task.name = attempt->name;
    order->task.patch = order->task.push ? patch.data : NULL;
    order->task.save = recording.data;
    if (!code)
        code = gw_task_start(&order->task, task, error);
    buf_free(&patch);
    buf_free(&recording);
    return code;
}

static gw_code start(struct worker *worker, gw_task **task, gw_error *error)
{
    const struct attempt *attempt = worker->attempt;
    struct errand errand = {0};
    gw_code code = errand_open(&errand, worker->runner, error);
    struct batch_order order = {
        .runner = worker->runner, .provider = errand.provider, .in = attempt->in};
    if (!code && attempt->is_prompted)
        code = check_not_lost(attempt, errand.provider, error);
    if (!code && !(code = batch_order_read(&order, attempt->task->line, error)))
        code = start_order(worker, &order, task, error);
    batch_order_free(&order);
    errand_close(&errand);
    return code;
}

gw_code follow_task(struct worker *worker, gw_task **task, const gw_task_result **result,
                    gw_error *error)
{
    *task = NULL;
    worker->failed_step = 0;
    gw_code code = start(worker, task, error);
    if (code)
        return code;
    runner_entrust(worker, *task, false);
    for (const gw_task_event *event; !(code = gw_task_next(*task, &event, GW_FOREVER, error));)
        tell_event(worker, event);
    runner_entrust(worker, NULL, false);
    return code == GW_END ? gw_task_wait(*task, result, error) : code;
}

/* ---- Clearing away ---- */

gw_code discard_task(struct worker *worker, gw_error *error)
{
    const struct attempt *attempt = worker->attempt;
    const gw_sandbox_options sandbox = {.size = sizeof sandbox, .kind = attempt->kind};
    const gw_task_options options = {.size = sizeof options,
                                     .name = attempt->name,
                                     .in = attempt->in,
                                     .sandbox = &sandbox,
                                     .provider = &worker->runner->provider,
                                     .own_timeout_ms = worker->runner->base.task.own_timeout_ms,
                                     .flags = GW_TASK_DISCARD};
    const gw_task_result *result;
    gw_task *task;
    gw_code code = gw_task_start(&options, &task, error);
    runner_entrust(worker, task, true);
    if (!code && !(code = gw_task_wait(task, &result, error)) && result->exit_code)
        code = fail(error, result->code ? result->code : GW_ERR_CANCELLED,
                    "the task %s could not be cleared away: %s", attempt->name,
                    text_or(result->error, "it was interrupted"));
    runner_entrust(worker, NULL, false);
    gw_task_close(task);
    return code;
}

gw_code forget_task(struct worker *worker, gw_error *error)
{
    struct errand errand = {0};
    gw_code code = errand_open(&errand, worker->runner, error);
    if (!code)
        code = gw_task_forget(errand.provider, worker->attempt->name, error);
    errand_close(&errand);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}
