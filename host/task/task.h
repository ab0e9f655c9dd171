/* The inside of gw_task. Once its thread has started, the caller's touches only the mailbox, the
 * atomics and `given`. A task owns its loop, and all that is made on it.
 *
 * steps.c has the order of the steps, and decides what is done after a failure or a cancel. */
#ifndef HOST_TASK_TASK_H
#define HOST_TASK_TASK_H

#include "host/agent/install/install.h"
#include "host/project/remote/clone.h"
#include "host/task/mailbox.h"
#include "host/task/notes.h"
#include "host/task/plan.h"
#include "host/task/record.h"

#define CAP_IS_SPENT "the task has reached a cap, so the failed check is not tried again"

#define GUEST_PREFIX    "task-" /* with its id, the name of a guest's folder and session */
#define GUEST_NAME_SIZE (sizeof GUEST_PREFIX + TASK_ID_LEN)

#define RESTARTS_MAX 3 /* of the bridge, for which one step is tried again */

/* A way to end that leaves the turn running. */
enum parting { PARTING_NONE, PARTING_DETACHED, PARTING_WAITING };

struct limit {
    uv_timer_t timer;
    uint64_t ms;
    gw_error overdue; /* until the cancel that it has caused is taken */
};

struct gw_task {
    struct task_plan plan;
    struct mailbox mailbox;
    pthread_t thread;
    bool has_thread;
    atomic_int signal; /* of the first cancel, or 0 */
    atomic_bool is_attended;
    struct letter *given; /* the event that the caller has */

    gw_loop *loop;
    gw_provider *provider;
    gw_sandbox *sandbox;
    gw_client *client;
    struct clone clone;
    gw_project *project;
    gw_agent *agent;
    struct head_start install;
    struct buf sandbox_name, cwd;
    char guest_folder[GUEST_NAME_SIZE]; /* or "" */
    char *ledger;

    struct task_record record; /* a named task's, on the host */
    struct notes notes;        /* what is done; a named task's are in its sandbox too */
    bool is_stage_unknown;     /* an earlier process may have got further than the notes say */
    bool awaits_model;       /* the last news of the turn is that a call of the model has failed */
    gw_step step, last_step; /* that is under way, and that was begun */
    struct limit limit;
    uint64_t step_began, progress_told;
    char question[ID_SIZE]; /* the request that the caller was last asked about */
    uint64_t turn_began_us; /* by the sandbox's clock */

    /* How it has gone. */
    gw_error failure; /* the first */
    gw_cause failure_cause;
    unsigned cancels;
    enum parting parting;
    gw_outcome spent_cap; /* the one that left no room for a retry, or 0 */
    bool is_hopeless;     /* the failure is the task's own, so taking it up again would not help */
    bool is_branch_checked, is_branched;
    bool is_patched, is_pulled, must_keep, out_of_memory, lost_event;
    struct buf files; /* JSON: what the result holds */
    bool has_changes;
    bool has_marked; /* the last work_mark() looked at the project, and was not skipped */

    struct buf result_json;
    struct json_doc result_doc;
    gw_usage usage;
    gw_task_result result;
};

typedef gw_code step_fn(gw_task *task, gw_error *error);

static inline bool task_is_named(const gw_task *task)
{
    return task->plan.task.name != NULL;
}

static inline bool task_is_guest(const gw_task *task)
{
    return task->plan.task.in != NULL;
}

/* Where set-up runs, and what `cwd` starts from; NULL for the sandbox's working directory. */
static inline const char *task_directory(const gw_task *task)
{
    return task->project         ? gw_project_directory(task->project)
           : task_is_guest(task) ? task->guest_folder
                                 : NULL;
}

static inline bool task_wants(const gw_task *task, uint64_t flag)
{
    return task->plan.task.flags & flag;
}

/* False if taking a named task up again could get it further. */
static inline bool task_is_finished(const gw_task *task)
{
    return !task->cancels && !task->parting && (!task->failure.code || task->is_hopeless);
}

/* ---- The order of things (steps.c) ---- */

/* All of it, down to the result. */
void task_perform(gw_task *task);
/* Notes that the task has come at least this far; a named one or a guest does so in its sandbox
 * too. */
gw_code task_reach(gw_task *task, enum stage reached, gw_error *error);
/* The first failure is the task's, and later ones are only told. */
void task_fail(gw_task *task, const gw_error *error);

/* ---- Time limits (limit.c) ---- */

/* Each replaces the limit that holds. The second is for what has a limit of its own, or with 0
 * none.
 */
void limit_own_work(gw_task *task);
void limit_follow(gw_task *task, uint64_t timeout_ms);
/* Counts a GW_ERR_CANCELLED as the caller's cancel, or as the failure of a step that is overdue. */
void task_take_cancel(gw_task *task);

/* ---- Whose fault it is (cause.c) ---- */

/* Of one that has just happened. */
gw_cause cause_of_failure(const gw_task *task, gw_code code);
/* The members "cause" and "remedy" of a result. */
void cause_put(struct buf *out, const gw_task *task);
void cause_read(gw_task_result *result, struct json json);

/* ---- Telling the caller (report.c) ---- */

void task_tell(gw_task *task, gw_task_event event);
gw_log_fn task_tell_log;
/* Runs the loop until the caller has read enough, unless the task has been cancelled. */
gw_code task_await_reader(gw_task *task, gw_error *error);
/* Options for a push or a pull, which tell of its progress. */
gw_copy_options task_copy_options(gw_task *task);

void step_begin(gw_task *task, gw_step step, const char *command);
/* Returns `code`. `made` may be NULL. */
gw_code step_end(gw_task *task, gw_code code, const char *made);
void step_end_with_status(gw_task *task, int status);

/* ---- The sandbox (box.c) ---- */

step_fn box_open, box_close_network;
/* For a task that has been cancelled: a link that is down is soon given up. */
void box_hurry(gw_task *task);
/* After a failure, gets the link back if that is quick. False if it cannot be had. */
bool box_can_be_reached(gw_task *task);
/* Each says what has become of the sandbox. */
void box_keep(gw_task *task);
bool box_destroy(gw_task *task);
/* Destroys what is left of a named task: with a result, its own sandbox; else any task's of that
 * name. */
step_fn box_clear_away;
/* Warns if this is how `what` ended. `by_its_word`: it said so itself. */
void box_explain_memory(gw_task *task, const char *what, const gw_result *result, bool by_its_word);

/* ---- A sandbox that is not the task's own (guest.c) ---- */

/* The first also reads or begins the notes. */
step_fn guest_open, guest_leave;
/* Removes what the record says that a task may have left. */
gw_code guest_clear_away(struct task_record *record, gw_provider *provider, gw_error *error);
/* Adds the names of the jobs of the task with this id. */
gw_code guest_list_jobs(gw_client *client, const char *id, struct string_list *jobs,
                        gw_error *error);

/* ---- Set-up and the check (shell.c) ---- */

step_fn shell_set_up, shell_check;
/* Writes the prompt that tells the agent how the check of this retry's last attempt failed. */
gw_code shell_write_feedback(gw_task *task, struct buf *prompt, gw_error *error);

/* ---- The agent (turn.c) ---- */

step_fn turn_begin_install, turn_install, turn_run, turn_retry;
/* Interrupts a turn that still runs, and stops the CLI. */
step_fn turn_stop;
/* The agent's step lasts until then, or else until this. */
void turn_end_step(gw_task *task);

/* ---- Attempts (attempts.c) ---- */

struct spending {
    gw_usage usage;
    uint64_t ms, steps;
};

/* An array of all of them, this one too. */
void attempts_put(struct buf *out, const char *key, const gw_task *task);
/* The member "check" of this one, if that came to an end. */
void attempts_put_check(struct buf *out, const struct notes *notes);
/* Of the turns that have ended. False if memory ran out. */
bool attempts_add_up(const gw_task *task, struct spending *spent);
/* Takes that off the caps, and sets `spent_cap` if nothing is left of one. */
gw_code attempts_lower_caps(gw_task *task, gw_agent_options *options, gw_error *error);
bool attempts_want_another(const gw_task *task);
/* Makes this attempt an earlier one. */
step_fn attempts_advance;

/* ---- Work in and out (work.c) ---- */

step_fn work_push, work_list, work_patch, work_pull, work_save;
/* Puts all that has changed since the last mark down to `by`, and notes the stage.
 * Does nothing if the stage has been reached. */
gw_code work_mark(gw_task *task, gw_author by, enum stage reached, gw_error *error);

/* ---- git on the host (branch.c) ---- */

/* Each does nothing unless the plan calls for it, and nothing twice. */
step_fn task_clone, task_check_branch, task_write_branch;
/* What is pushed: the user's folder, or the clone once there is one. */
const char *task_folder(const gw_task *task);

/* ---- The result (result.c) ---- */

int result_exit_code(const gw_task *task);
void result_compose(gw_task *task);
/* Takes a named task's saved result, and writes its patch again. */
step_fn result_recall;
/* Gives `result_json` to the caller, as the last event. */
void result_tell(gw_task *task);

#endif
