/* The order of a task's steps, and what follows a failure or a cancel.
 *
 * One rule decides: once the agent may have begun, the sandbox is destroyed only after the work
 * that was asked for has been fetched. A named task's also stays until its result is saved. */
#include <string.h>

#include "host/project/project.h"
#include "host/task/task.h"

/* ---- Taking a step ---- */

void task_fail(gw_task *task, const gw_error *error)
{
    if (task->failure.code) {
        loop_log(task->loop, GW_LOG_WARNING, "%s", error->message);
        return;
    }
    task->failure = *error;
    task->failure_cause = cause_of_failure(task, error->code);
}

static bool take_through(gw_task *task, step_fn *step, unsigned restarts)
{
    gw_error error;
    gw_code code;
    limit_own_work(task);
    while ((code = step(task, &error)) == GW_ERR_OUTCOME_UNKNOWN && restarts--)
        loop_log(task->loop, GW_LOG_INFO, "%s; trying again", error.message);
    if (code == GW_ERR_CANCELLED)
        task_take_cancel(task);
    else if (code)
        task_fail(task, &error);
    limit_own_work(task);
    return code == GW_OK;
}

static bool take(gw_task *task, step_fn *step)
{
    return take_through(task, step, 0);
}

/* A cancel that came while nothing waited would otherwise stop the next step just after it began.
 */
static bool goes_on(gw_task *task)
{
    if (atomic_exchange(&task->loop->cancelled, false))
        task_take_cancel(task);
    return !task->cancels && !task->failure.code;
}

static bool is_given_up(const gw_task *task)
{
    return task->cancels > (task_is_named(task) ? 0 : 1);
}

/* For a step that saves work: a restart of the bridge or the first cancel only makes it begin
 * again. */
static bool insist(gw_task *task, step_fn *step)
{
    unsigned cancels = task->cancels;
    if (is_given_up(task))
        return false;
    return take_through(task, step, RESTARTS_MAX) ||
           (task->cancels > cancels && !is_given_up(task) &&
            take_through(task, step, RESTARTS_MAX));
}

/* ---- The steps ---- */

gw_code task_reach(gw_task *task, enum stage reached, gw_error *error)
{
    gw_code code = GW_OK;
    if (task_is_named(task) && reached >= STAGE_PROMPTING)
        code = record_note_prompt(&task->record, error);
    task->notes.stage = reached > task->notes.stage ? reached : task->notes.stage;
    bool is_noted = task_is_named(task) || task_is_guest(task);
    return !code && is_noted ? notes_write(&task->notes, task->client, error) : code;
}

/* Finds out what it can before a sandbox is paid for, or one is discarded for a new start. */
static gw_code look_ahead(gw_task *task, gw_error *error)
{
    gw_code code = *task->record.id ? GW_OK : task_clone(task, error);
    return code || *task->record.id ? code : task_check_branch(task, error);
}

static gw_code load_notes(gw_task *task, gw_error *error)
{
    bool is_unread = task->is_stage_unknown && !task_is_guest(task);
    gw_code code = is_unread ? notes_read(&task->notes, task->client, error) : GW_OK;
    if (code && code != GW_ERR_NOT_FOUND)
        return code;
    task->is_stage_unknown = false;
    return GW_OK;
}

static gw_code mark_setup(gw_task *task, gw_error *error)
{
    gw_author by = task_wants(task, GW_TASK_WITH_SETUP) ? GW_BY_AGENT : GW_BY_SETUP;
    return task->plan.task.setup ? work_mark(task, by, STAGE_SET_UP, error) : GW_OK;
}

static gw_code mark_work(gw_task *task, gw_error *error)
{
    return work_mark(task, GW_BY_AGENT, STAGE_WORKED, error);
}

static gw_code mark_check(gw_task *task, gw_error *error)
{
    return work_mark(task, GW_BY_CHECK, STAGE_CHECKED, error);
}

static void run_to_end_of_turn(gw_task *task)
{
    static step_fn *const steps[] = {
        look_ahead,   box_open,   load_notes,   turn_begin_install, work_push,
        shell_set_up, mark_setup, turn_install, box_close_network,  turn_run,
    };
    for (size_t i = 0; i < COUNT_OF(steps) && goes_on(task); i++)
        take(task, steps[i]);
    gw_job_abandon(task->install.job);
}

/* This follows straight on a mark, which has just looked at every file. A branch waits for the last
 * attempt, so that it gets the work in one commit. */
static bool list_and_patch(gw_task *task)
{
    bool is_last = task->notes.retries >= task->plan.task.retries;
    project_trust_mark(task->project, task->has_marked);
    bool is_done = insist(task, work_list) && insist(task, work_patch) &&
                   (!is_last || insist(task, task_write_branch));
    project_trust_mark(task->project, false);
    return is_done;
}

/* The patch is made before the check, so that it is safe whatever happens during that. But a check
 * that an earlier process began must first end, for its changes to be told from the agent's. */
static bool collect(gw_task *task)
{
    bool may_be_checking = task->notes.stage == STAGE_WORKED;
    if (!insist(task, turn_stop) || !insist(task, mark_work) ||
        (!may_be_checking && !list_and_patch(task)))
        return false;
    if (task->plan.task.check && task->notes.outcome == GW_TURN_COMPLETED && goes_on(task)) {
        take(task, shell_check);
        if (!box_can_be_reached(task) || !insist(task, mark_check))
            return false;
    }
    return !may_be_checking || list_and_patch(task);
}

/* A named task's turn is not cut short for a failure that may pass. */
static bool may_collect(gw_task *task)
{
    if (task->notes.stage < STAGE_PROMPTING || task->parting ||
        (task_is_named(task) && task->failure.code))
        return false;
    return box_can_be_reached(task);
}

/* True if the last attempt has been collected. */
static bool check_and_retry(gw_task *task)
{
    while (may_collect(task) && collect(task))
        if (!goes_on(task) || !attempts_want_another(task) ||
            (take(task, turn_retry) && task->spent_cap))
            return true;
    return false;
}

/* A failure is when a recording is wanted most, and then it stays the task's failure. */
static void save_recording(gw_task *task)
{
    if (!task->plan.task.save || task->parting == PARTING_DETACHED || !box_can_be_reached(task))
        return;
    task->must_keep |= !insist(task, work_save) && task->notes.stage >= STAGE_PROMPTING;
}

/* ---- Ending ---- */

/* A patch or a branch cannot hold every kind of file, and no way reaches outside the pushed folder.
 */
static bool is_all_fetched(const gw_task *task)
{
    if (task->is_pulled)
        return !gw_project_has_work_outside(task->project);
    return (task->is_branched && gw_project_branch_is_whole(task->project)) ||
           (task->is_patched && gw_project_patch_is_whole(task->project));
}

static bool holds_work(const gw_task *task)
{
    bool wants_pull = task_wants(task, GW_TASK_PULL);
    if (task->notes.stage < STAGE_PROMPTING)
        return false;
    if (task->parting || task->notes.stage < STAGE_WORKED)
        return true;
    if (wants_pull && !task->is_pulled && task->failure.code)
        return true;
    if (task->plan.task.branch && !task->is_branched)
        return true;
    return (wants_pull || task->plan.task.patch || task->plan.task.branch) && !is_all_fetched(task);
}

static void judge_delivery(gw_task *task)
{
    if (task->cancels || task->failure.code)
        return;
    const char *way = task->is_pulled                             ? "pull"
                      : task->is_branched                         ? "branch"
                      : task->is_patched && task->plan.task.patch ? "patch"
                                                                  : NULL;
    gw_error why;
    if (way && !is_all_fetched(task))
        fail(&why, GW_ERR_UNSUPPORTED, "the %s does not hold all of the agent's work", way);
    else if (task->notes.stage >= STAGE_WORKED && !task->notes.outcome)
        fail(&why, GW_ERR_OUTCOME_UNKNOWN, "how the agent's turn ended is not known");
    else
        return;
    task->is_hopeless = true;
    task_fail(task, &why);
}

/* One that is only unseen, by a key that did not make it, may well be there. */
static bool has_lost_sandbox(gw_task *task)
{
    if (task->failure.code != GW_ERR_GONE)
        return false;
    if (!task->sandbox)
        return task_is_named(task);
    if (strcmp(gw_sandbox_describe(task->sandbox)->state, "unseen") != 0)
        return true;
    task->failure.code = GW_ERR_NOT_FOUND;
    task->failure_cause = GW_CAUSE_KEY;
    return false;
}

/* The library's own sentence gives advice for a sandbox that the user has to clear away. */
static void explain_loss(gw_task *task)
{
    const char *name = buf_text(&task->sandbox_name);
    bool has_work = task->notes.stage >= STAGE_PROMPTING && !task->is_patched && !task->is_branched;
    if (task_is_named(task))
        fail(&task->failure, GW_ERR_GONE,
             "the %s of the task %s has gone, so its outcome is unknown",
             task_is_guest(task) ? "folder" : "sandbox", task->plan.task.name);
    else
        fail(&task->failure, GW_ERR_GONE, "sandbox %s %s%s", name,
             strcmp(gw_sandbox_describe(task->sandbox)->state, "expired") == 0
                 ? "has expired, since its lease was not renewed in time"
                 : "was killed",
             has_work ? ", and the agent's work is gone with it" : "");
}

static gw_code save_result(gw_task *task, gw_error *error)
{
    return record_save_result(&task->record, &task->result_json, error);
}

static void settle(gw_task *task)
{
    bool is_gone = has_lost_sandbox(task);
    judge_delivery(task);
    if (is_gone)
        explain_loss(task);
    /* Whoever paused it, by hand or at its expiry, meant to save the work. */
    task->must_keep |= task_wants(task, GW_TASK_KEEP) || task->failure.code == GW_ERR_PAUSED ||
                       holds_work(task) || (task_is_named(task) && !task_is_finished(task));
    task->must_keep &= task->sandbox && !is_gone;
    result_compose(task);
    if (task_is_named(task) && task->sandbox && task_is_finished(task) &&
        !take(task, save_result)) {
        task->must_keep = true;
        task->failure_cause = GW_CAUSE_HOST;
        result_compose(task);
    }
    if (task->must_keep)
        box_keep(task);
    else if (task->sandbox && !(is_gone && task_is_guest(task)) &&
             (task->must_keep = !box_destroy(task)))
        result_compose(task);
}

/* ---- A task with a name ---- */

static gw_code take_up(gw_task *task, gw_error *error)
{
    bool discards = task_wants(task, GW_TASK_DISCARD);
    task->is_stage_unknown = true;
    gw_code code = record_open(&task->record, task->provider, task->plan.task.name, false, error);
    if (!code && task_wants(task, GW_TASK_REDO) && !discards)
        code = look_ahead(task, error);
    if (!code && task_wants(task, GW_TASK_REDO | GW_TASK_DISCARD) &&
        !(code = box_clear_away(task, error)))
        code = record_clear(&task->record, error);
    if (code || discards || (code = record_load(&task->record, &task->plan, error)))
        return code;
    task->is_stage_unknown = *task->record.id;
    return GW_OK;
}

static void run(gw_task *task)
{
    run_to_end_of_turn(task);
    if (check_and_retry(task) && insist(task, task_write_branch) && goes_on(task))
        insist(task, work_pull);
    turn_end_step(task);
    save_recording(task);
    settle(task);
    /* Nothing was made, so the name is still free. */
    if (task->record.is_open && !*task->record.id && !*task->record.guest_id && !task->sandbox)
        (void)record_clear(&task->record, NULL);
}

void task_perform(gw_task *task)
{
    uv_timer_init(&task->loop->uv, &task->limit.timer);
    bool is_open =
        !task_is_named(task) || (take(task, take_up) && !task_wants(task, GW_TASK_DISCARD));
    if (is_open && !task->record.result.len)
        run(task);
    else if (!is_open || !take(task, result_recall))
        result_compose(task);

    gw_agent_close(task->agent);
    gw_project_close(task->project);
    clone_close(&task->clone);
    gw_sandbox_close(task->sandbox);
    record_close(&task->record);
    limit_follow(task, 0);
    result_tell(task);
}
