/* Whose fault it is that a task did not pass, and how it can be tried again. */
#include <string.h>

#include "host/sandbox/store.h"
#include "host/task/task.h"

static const char *const cause_names[] = {
    [GW_CAUSE_AGENT] = "agent",
    [GW_CAUSE_TASK] = "task",
    [GW_CAUSE_INFRASTRUCTURE] = "infrastructure",
    [GW_CAUSE_KEY] = "key",
    [GW_CAUSE_HOST] = "host",
};

static const char *const remedy_names[] = {
    [GW_REMEDY_TAKE_UP] = "take_up",
    [GW_REMEDY_REDO] = "redo",
    [GW_REMEDY_REDO_TURN] = "redo_turn",
};

gw_cause cause_of_failure(const gw_task *task, gw_code code)
{
    bool is_git = task->last_step == GW_STEP_CLONE || task->last_step == GW_STEP_BRANCH;
    if (task_is_named(task) && !task->record.is_open && code != GW_ERR_CONFLICT)
        return store_check_name(task->plan.task.name, NULL) ? GW_CAUSE_TASK : GW_CAUSE_HOST;
    switch (code) {
    case GW_ERR_UNAUTHORIZED:
    case GW_ERR_FORBIDDEN:
        return task->client ? GW_CAUSE_INFRASTRUCTURE : GW_CAUSE_KEY; /* else a bridge's token */
    case GW_ERR_NO_MEMORY:
    case GW_ERR_DISK_FULL:
    case GW_ERR_IO:
    case GW_ERR_NOT_ALLOWED:
    case GW_ERR_LIMIT:
        /* Once there is a sandbox, these may be its own. */
        if (!task->last_step)
            return GW_CAUSE_HOST;
        return is_git || code == GW_ERR_NOT_ALLOWED || code == GW_ERR_LIMIT
                   ? GW_CAUSE_TASK
                   : GW_CAUSE_INFRASTRUCTURE;
    case GW_ERR_SETUP:
        return task->is_hopeless ? GW_CAUSE_TASK : GW_CAUSE_INFRASTRUCTURE;
    case GW_ERR_INVALID:
    case GW_ERR_UNSUPPORTED:
    case GW_ERR_NOT_FOUND:
    case GW_ERR_EXISTS:
        return GW_CAUSE_TASK;
    default:
        return GW_CAUSE_INFRASTRUCTURE;
    }
}

/* An account without credit, or a model that does not exist, says nothing about the agent. Neither
 * Anthropic nor OpenAI gives the first a status of its own. */
static gw_cause cause_of_refusal(const struct notes *notes)
{
    if (notes->outcome != GW_TURN_FAILED)
        return notes->outcome == GW_TURN_UNAUTHORIZED ? GW_CAUSE_KEY : GW_CAUSE_NONE;
    struct json_doc doc = {0};
    struct json end =
        json_parse(&doc, buf_text(&notes->turn_end), notes->turn_end.len, JSON_DEPTH_MAX);
    uint64_t status = json_u64_or(json_get(end, "status"), 0);
    const char *why = json_text_or(json_get(end, "error"), "");
    bool is_unpaid = status == 402 || strstr(why, "balance is too low") ||
                     strstr(why, "your plan and billing details");
    json_doc_free(&doc);
    return is_unpaid ? GW_CAUSE_KEY : status == 404 ? GW_CAUSE_TASK : GW_CAUSE_NONE;
}

static gw_cause cause_of(const gw_task *task)
{
    if (task->cancels || task->parting)
        return GW_CAUSE_NONE;
    if (task->failure.code)
        return task->failure_cause;
    gw_cause refusal = cause_of_refusal(&task->notes);
    if (refusal)
        return refusal;
    if (task->notes.is_cut_short && task->notes.outcome != GW_TURN_COMPLETED)
        return GW_CAUSE_INFRASTRUCTURE;
    return result_exit_code(task) ? GW_CAUSE_AGENT : GW_CAUSE_NONE;
}

static bool may_have_paid(const gw_task *task)
{
    struct spending spent;
    if (cause_of_refusal(&task->notes) == GW_CAUSE_KEY && attempts_add_up(task, &spent))
        return task->notes.retries || spent.steps || usage_tokens(&spent.usage);
    return task->is_stage_unknown ? !task->record.is_before_prompt
                                  : task->notes.stage >= STAGE_PROMPTING;
}

/* A sandbox that has gone wrong is better replaced, as long as nothing is lost with it. */
static gw_remedy remedy_of(const gw_task *task)
{
    gw_code code = task->failure.code;
    bool can_go_on = task_is_named(task) && !task_is_finished(task) && code != GW_ERR_GONE;
    bool is_spoilt = code == GW_ERR_TIMEOUT || code == GW_ERR_DISK_FULL || code == GW_ERR_AGENT;
    if (may_have_paid(task))
        return can_go_on ? GW_REMEDY_TAKE_UP : GW_REMEDY_REDO_TURN;
    return can_go_on && !(is_spoilt && task->sandbox) ? GW_REMEDY_TAKE_UP : GW_REMEDY_REDO;
}

void cause_put(struct buf *out, const gw_task *task)
{
    gw_cause cause = cause_of(task);
    json_put_text(out, "cause", cause_names[cause]);
    if (cause >= GW_CAUSE_INFRASTRUCTURE)
        json_put_text(out, "remedy", remedy_names[remedy_of(task)]);
}

static size_t index_of(struct json name, const char *const *names, size_t count)
{
    while (--count && !json_is(name, names[count]))
        continue;
    return count;
}

void cause_read(gw_task_result *result, struct json json)
{
    result->cause = (gw_cause)index_of(json_get(json, "cause"), cause_names, COUNT_OF(cause_names));
    result->remedy =
        (gw_remedy)index_of(json_get(json, "remedy"), remedy_names, COUNT_OF(remedy_names));
}
