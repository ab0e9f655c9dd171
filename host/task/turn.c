/* The agent's part of a task: its CLI, the one prompt, and following the turn to its end. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/session/agent.h"
#include "host/task/task.h"

#define INTERRUPT_PATIENCE_MS (3 * SECOND_MS)
#define US_PER_MS             1000
#define EVENTS_AT_ONCE        256 /* before the link and the caller's commands get a turn */

/* ---- Opening ---- */

static gw_agent_options options_of(gw_task *task)
{
    const gw_sandbox_info *info = gw_sandbox_describe(task->sandbox);
    gw_agent_options options = task->plan.agent;
    options.cwd = task->cwd.data;
    options.env = string_list_items(&task->plan.agent_env);
    options.ledger = task->ledger;
    options.since = GW_SINCE_NOW;
    options.flags |=
        (info->isolated ? GW_AGENT_ISOLATED : 0) | (info->restricted ? GW_AGENT_OFFLINE : 0);
    if (task_is_guest(task))
        options.session = task->guest_folder;
    else if (task->notes.session.len)
        options.session = task->notes.session.data;
    return options;
}

static gw_code choose_directory(gw_task *task, gw_error *error)
{
    const char *given = task->plan.task.cwd;
    if (task_directory(task) && !(given && given[0] == '/'))
        buf_printf(&task->cwd, "%s%s", task_directory(task), given ? "/" : "");
    if (given)
        buf_add_text(&task->cwd, given);
    return task->cwd.failed ? fail_no_memory(error) : GW_OK;
}

/* The sandbox downloads the CLI while the push runs. But a set-up must come first, since it may
 * bring a CLI, or the means to get one. What fails here is tried again, and told, in its own step.
 */
gw_code turn_begin_install(gw_task *task, gw_error *error)
{
    const gw_task_options *wanted = &task->plan.task;
    if (!wanted->push || (wanted->setup && *wanted->setup) || task->notes.stage >= STAGE_PUSHED)
        return GW_OK;
    gw_agent_options options = options_of(task);
    gw_code code = agent_begin_install(task->client, &options, &task->install, error);
    return code == GW_ERR_SETUP || code == GW_ERR_UNSUPPORTED ? GW_OK : code;
}

gw_code turn_install(gw_task *task, gw_error *error)
{
    gw_code code = choose_directory(task, error);
    if (code || task->notes.stage >= STAGE_INSTALLED)
        return code;
    gw_agent_options options = options_of(task);
    step_begin(task, GW_STEP_INSTALL, NULL);
    return step_end(task, agent_install(task->client, &options, &task->install, error), NULL);
}

static gw_code open_session(gw_task *task, gw_agent_options options, gw_since since,
                            gw_error *error)
{
    options.since = since;
    gw_agent_close(task->agent);
    return gw_agent_open(task->client, &options, &task->agent, error);
}

/* The turn's number is noted first, so that a later process can tell whether the prompt arrived. */
static gw_code note_turn(gw_task *task, gw_error *error)
{
    struct notes *notes = &task->notes;
    const gw_agent_status *status = gw_agent_describe(task->agent);
    if (notes->stage == STAGE_CHECKED && attempts_advance(task, error))
        return GW_ERR_NO_MEMORY;
    notes->turn = status->turn + (status->state != GW_AGENT_WORKING);
    buf_clear(&notes->session);
    return buf_add_text(&notes->session, status->session) ? task_reach(task, STAGE_PROMPTING, error)
                                                          : fail_no_memory(error);
}

/* The key keeps out a second prompt while the first is still on its way. */
static gw_code prompt(gw_task *task, gw_error *error)
{
    const struct notes *notes = &task->notes;
    struct buf feedback = {0};
    char key[ID_SIZE];
    gw_code code = gw_agent_start(task->agent, GW_FOREVER, error);
    if (!code && notes->stage != STAGE_PROMPTING)
        code = note_turn(task, error);
    if (!code && notes->retries)
        code = shell_write_feedback(task, &feedback, error);
    (void)snprintf(key, sizeof key, "%s-%" PRIu64, notes->id, notes->retries);
    if (!code && notes->retries)
        code = agent_prompt_once(task->agent, feedback.data, NULL, key, notes->turn, error);
    else if (!code)
        code = agent_prompt_once(task->agent, task->plan.task.prompt, task->plan.images, key,
                                 notes->turn, error);
    buf_free(&feedback);
    return code;
}

static gw_code begin_or_join(gw_task *task, const gw_agent_options *options, gw_error *error)
{
    enum stage stage = task->notes.stage;
    bool is_noted = stage == STAGE_PROMPTING || stage == STAGE_PROMPTED;
    gw_code code = open_session(task, *options, GW_SINCE_NOW, error);
    if (code)
        return code;
    if (is_noted && gw_agent_describe(task->agent)->turn >= task->notes.turn)
        code = open_session(task, *options, GW_SINCE_TURN, error);
    else if (stage != STAGE_PROMPTED)
        code = prompt(task, error);
    return code ? code : task_reach(task, STAGE_PROMPTED, error);
}

/* ---- Following ---- */

/* A model that cannot be reached at all gives no status. */
static bool is_failure_of_service(const gw_task *task, const gw_event *end)
{
    return end->outcome == GW_TURN_FAILED &&
           (end->status ? end->status == 429 || end->status >= 500 : task->awaits_model);
}

static gw_code tell_event(gw_task *task, const gw_event *event, gw_error *error)
{
    task_tell(task, (gw_task_event){.type = GW_TASK_AGENT, .agent = event});
    if (event->turn < task->notes.turn)
        return GW_OK;
    if (event->type == GW_EVENT_FILES && event->json && !task->project) {
        buf_clear(&task->files);
        buf_add_text(&task->files, event->json);
    }
    if (!task->turn_began_us)
        task->turn_began_us = event->time_us;
    if (event->type == GW_EVENT_RETRY || event->type == GW_EVENT_TOOL_CALL)
        task->awaits_model = event->type == GW_EVENT_RETRY;
    if (event->type != GW_EVENT_TURN_END)
        return GW_OK;
    task->notes.is_cut_short |= is_failure_of_service(task, event);
    task->notes.turn_ms = excess(event->time_us, task->turn_began_us) / US_PER_MS;
    task->notes.turn_steps = task->agent->talk->turn.steps;
    char *json = gw_event_json(event);
    bool is_kept = json && buf_add_text(&task->notes.turn_end, json);
    free(json);
    task->notes.outcome = is_kept ? event->outcome : 0;
    return is_kept ? GW_OK : fail_no_memory(error);
}

/* GW_AGAIN or GW_END once all that has come is told; GW_OK if there may be more. */
static gw_code take_events(gw_task *task, int timeout_ms, gw_error *error)
{
    gw_code code = GW_OK;
    for (int i = 0; !code && i < EVENTS_AT_ONCE && !task->notes.outcome; i++) {
        const gw_event *event;
        if (!(code = task_await_reader(task, error)) &&
            !(code = gw_agent_next(task->agent, &event, i ? 0 : timeout_ms, error)))
            code = tell_event(task, event, error);
    }
    return code;
}

/* A command that fails is the caller's business, and says so in its reply. */
static gw_code obey(gw_task *task, struct letter *command, gw_error *error)
{
    char *reply;
    gw_code code =
        gw_agent_command(task->agent, command->event.text, command->event.text_len, &reply, error);
    task_tell(task, (gw_task_event){.type = GW_TASK_REPLY, .json = reply, .failed = code > GW_END});
    if (code == GW_END)
        task->parting = PARTING_DETACHED;
    free(reply);
    letter_free(command);
    return code == GW_ERR_CANCELLED ? code : GW_OK;
}

/* Nothing more will happen until a request is answered, or at all. GW_END in the second case. */
static gw_code rest(gw_task *task, bool is_attended)
{
    const gw_agent_status *status = gw_agent_describe(task->agent);
    const gw_event *request = *status->requests;
    if (status->behind)
        return GW_AGAIN;
    if (!request)
        return status->state == GW_AGENT_WORKING ? GW_AGAIN : GW_END;
    if (strcmp(task->question, request->id) != 0 || !is_attended)
        task_tell(task, (gw_task_event){.type = GW_TASK_QUESTION, .agent = request});
    (void)snprintf(task->question, sizeof task->question, "%s", request->id);
    if (!is_attended)
        task->parting = PARTING_WAITING;
    return GW_AGAIN;
}

static gw_code follow_a_while(gw_task *task, gw_error *error)
{
    bool is_attended =
        task->is_attended; /* read first: commands that came before the leave count */
    gw_code code = take_events(task, 0, error);
    if (code > GW_END || task->notes.outcome)
        return code;
    struct letter *command = mailbox_take_command(&task->mailbox);
    if (command)
        return obey(task, command, error);
    if (code != GW_OK && rest(task, is_attended) == GW_END)
        return GW_END;
    if (!task->parting && gw_loop_step(task->loop, code == GW_OK ? 0 : GW_FOREVER))
        return fail(error, GW_ERR_CANCELLED, "cancelled");
    return GW_OK;
}

static gw_code explain_crash(gw_task *task, gw_error *error)
{
    gw_job_list *list;
    gw_code code = gw_jobs(task->client, gw_agent_describe(task->agent)->job, &list, error);
    const gw_result *result = !code && list->count ? list->jobs[0]->result : NULL;
    if (result)
        box_explain_memory(task, "the agent's CLI", result, false);
    task->notes.is_cut_short |= result && result->reason == GW_JOB_LOST;
    gw_job_list_free(list);
    return code == GW_ERR_CANCELLED ? code : GW_OK;
}

static gw_code take_turn(gw_task *task, const gw_agent_options *options, gw_error *error)
{
    task->turn_began_us = 0;
    task->awaits_model = false;
    *task->question = '\0';
    step_begin(task, GW_STEP_AGENT, NULL);
    gw_code code = begin_or_join(task, options, error);
    if (!code && task->plan.agent.flags & GW_AGENT_DETACH)
        task->parting = PARTING_DETACHED;
    limit_follow(task, options->timeout_ms);
    while (!code && !task->parting && !task->notes.outcome)
        code = follow_a_while(task, error);
    limit_own_work(task);
    if (!code && task->notes.outcome == GW_TURN_CRASHED)
        code = explain_crash(task, error);
    return code == GW_END ? GW_OK : code;
}

gw_code turn_run(gw_task *task, gw_error *error)
{
    gw_code code =
        gw_provider_ledger(task->provider, task->sandbox_name.data, &task->ledger, error);
    if (code || task->notes.stage >= STAGE_WORKED)
        return code;
    gw_agent_options options = options_of(task);
    code = attempts_lower_caps(task, &options, error);
    return code ? code : take_turn(task, &options, error);
}

gw_code turn_retry(gw_task *task, gw_error *error)
{
    gw_agent_options options = options_of(task);
    gw_code code = attempts_lower_caps(task, &options, error);
    if (task->spent_cap)
        loop_log(task->loop, GW_LOG_INFO, CAP_IS_SPENT);
    if (code || task->spent_cap)
        return code;
    loop_log(task->loop, GW_LOG_INFO,
             "retry %" PRIu64 " of %" PRIu64 ": the agent is given the check's output",
             task->notes.retries + 1, task->plan.task.retries);
    return take_turn(task, &options, error);
}

/* ---- Stopping ---- */

/* A turn that ends by itself tells its usage, and leaves no tool half-way through a write. */
static gw_code interrupt(gw_task *task, gw_error *error)
{
    uint64_t deadline = loop_now(task->loop) + INTERRUPT_PATIENCE_MS;
    gw_code code = gw_agent_interrupt(task->agent, error);
    while (code <= GW_AGAIN && !task->notes.outcome && loop_now(task->loop) < deadline &&
           gw_agent_describe(task->agent)->state == GW_AGENT_WORKING)
        code = take_events(task, timeout_until(task->loop, deadline), error);
    return code > GW_END ? code : GW_OK;
}

gw_code turn_stop(gw_task *task, gw_error *error)
{
    if (!task->agent)
        return GW_OK;
    task->notes.is_cut_short |= !task->notes.outcome;
    gw_code code = task->notes.outcome ? GW_OK : interrupt(task, error);
    if (!code)
        code = gw_agent_stop(task->agent, error);
    while (!code && !task->notes.outcome)
        code = take_events(task, 0, error);
    if (code > GW_END)
        return code;
    turn_end_step(task);
    return GW_OK;
}

void turn_end_step(gw_task *task)
{
    bool went_well = task->parting || (task->notes.outcome == GW_TURN_COMPLETED &&
                                       task->notes.stage != STAGE_CHECKED);
    if (task->step == GW_STEP_AGENT)
        step_end(task, went_well ? GW_OK : GW_ERR_AGENT, task->notes.session.data);
}
