/* What Claude Code leaves going on: commands in the background, whether the model put them there or
 * they passed their time limit, and wake-ups. */
#include <string.h>

#include "host/agent/drivers/shared/claude.h"

#define WAKEUP_ID "wakeup" /* there is one at a time, and it has no id */

static bool lists_task(struct json tasks, const char *id)
{
    JSON_EACH (task, tasks) {
        if (json_is(json_get(task, "task_id"), id))
            return true;
    }
    return false;
}

/* A turn waits for subagents and workflows, and the CLI's own chores are not the agent's work. */
static bool is_left_running(struct json task)
{
    struct json type = json_get(task, "task_type");
    return !json_is(type, "local_agent") && !json_is(type, "local_workflow") &&
           !json_is_true(json_get(task, "ambient"));
}

/* Each message lists them all. */
bool claude_read_background_tasks(struct conversation *talk, struct json line)
{
    struct json tasks = json_get(line, "tasks");
    for (size_t i = talk->background_count; i--;) {
        struct background *work = &talk->background[i];
        if (!work->due_ms && !lists_task(tasks, work->id))
            forget_background(talk, work);
    }
    JSON_EACH (task, tasks) {
        const char *id = json_text(json_get(task, "task_id"));
        if (is_left_running(task) && !find_background(talk, id))
            note_background(talk, id, json_text(json_get(task, "description")), 0);
    }
    return true;
}

/* With no time, it has been called off. */
static void note_wakeup(struct conversation *talk, const char *id, const gw_event *call,
                        uint64_t due_ms)
{
    if (due_ms)
        note_background(talk, id, call->summary, due_ms);
    else
        forget_background(talk, find_background(talk, id));
}

/* A job that recurs is due until it expires. */
static uint64_t last_due(struct json job)
{
    return json_u64_or(json_get(job, "nextFireAt"), 0) +
           (json_is_true(json_get(job, "recurring")) ? json_u64_or(json_get(job, "maxAgeMs"), 0)
                                                     : 0);
}

void claude_read_tool_outcome(struct conversation *talk, const gw_event *call, struct json outcome)
{
    if (!call || json_type(outcome) != JSON_OBJECT)
        return; /* that of a failure is a string */
    const char *task =
        json_text_or(json_get(outcome, "backgroundTaskId"), json_text(json_get(outcome, "taskId")));
    /* The list has only the model's description of a command. */
    if (call->summary && find_background(talk, task))
        note_background(talk, task, call->summary, 0);
    else if (strcmp(call->name, "ScheduleWakeup") == 0)
        note_wakeup(talk, WAKEUP_ID, call, json_u64_or(json_get(outcome, "scheduledFor"), 0));
    else if (strcmp(call->name, "CronCreate") == 0)
        note_wakeup(talk, json_text(json_get(outcome, "id")), call, last_due(outcome));
    else if (strcmp(call->name, "CronDelete") == 0)
        note_wakeup(talk, json_text(json_get(outcome, "id")), call, 0);
}
