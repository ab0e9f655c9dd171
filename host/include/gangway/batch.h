/* Batches: a list of tasks goes in, and a folder of results comes out, whatever happens meanwhile.
 *
 * A batch runs each attempt as a named task, and notes all that happens in its folder. Starting it
 * again joins the attempts that were running, and skips those that are done. A handle reads those
 * notes as events, so one that only watches, from any process, sees the same as the one that runs
 * the batch. The caller owns each handle, which belongs to one thread at a time.
 * docs/reference/batch.md is the reference. */
#ifndef GANGWAY_BATCH_H
#define GANGWAY_BATCH_H

#include "task.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_batch gw_batch;

/* ---- Options ---- */

#define GW_BATCH_REDO_FAILED 0x1u /* first put back the attempts that are done and did not pass */
/* Run nothing, and destroy the sandboxes that are left; the exit code is then 0 if none is. Only
 * `out`, `parallel` and `task->provider` count. */
#define GW_BATCH_ABANDON   0x2u
#define GW_BATCH_TRUST     0x4u /* consent to the lines' and the projects' commands as they are */
#define GW_BATCH_NO_CONFIG 0x8u /* read no project's gangway.json */

#define GW_BATCH_INPUT_MAX 0x10000000u /* bytes in the list of tasks: 256 MiB */
/* How many descriptors a running attempt may need. Fewer run at once if the process has too few. */
#define GW_BATCH_FILES_EACH 24u

/* The working directory and the environment must not change while the batch runs. */
typedef struct gw_batch_options {
    size_t size;
    /* JSON Lines, or a prompt on each line: in a file, or else in `text`. The folders and files
     * that a line names lie below the file, or else below the working directory. */
    const char *file;
    const char *text;
    size_t text_len;
    const char *out; /* the batch's folder, which is made if need be */

    /* What holds for each task, unless its line says otherwise. The batch sets `prompt`, `name`,
     * `in`, `patch` and `save`, and refuses a branch, a pull, a directory and detaching. Callbacks
     * run on many threads at once. By default a turn has an hour, and a set-up command or a check
     * half that. */
    const gw_task_options *task;
    /* Sandboxes that exist, to spread the attempts over. Like the next, it ends in NULL. */
    const char *const *in;
    /* Each task has the gangway.json that gw_config_of_project() finds for its push, and by default
     * pushes that folder. These are the keys, such as "check", for which `task` outranks it. */
    const char *const *firm_keys;

    uint64_t parallel;         /* how many attempts run at once; default 4, at most 1,000 */
    uint64_t attempts;         /* of each task; default 1, at most 1,000 */
    double max_total_cost_usd; /* no attempt begins once the folder's have cost this much */
    uint64_t flags;
} gw_batch_options;

/* ---- How it stands ---- */

typedef enum gw_attempt_state {
    GW_ATTEMPT_WAITING = 0,
    GW_ATTEMPT_RUNNING = 1, /* or left so, for the next start to take up */
    /* The rest are done, and have a result. */
    GW_ATTEMPT_PASSED = 2,
    GW_ATTEMPT_FAILED = 3, /* by the agent's doing: its turn, its caps or the check */
    GW_ATTEMPT_ERROR = 4   /* it says nothing of the agent: set-up failed, or the sandbox went */
} gw_attempt_state;

/* A stable name such as "passed". */
const char *gw_attempt_state_name(gw_attempt_state state);

/* A string that does not apply is NULL. Much of the text comes from a sandbox: distrust it. */
typedef struct gw_attempt {
    const char *id;  /* of its task. Its files are in the folder OUT/ID/NUMBER */
    uint64_t number; /* from 1 */
    gw_attempt_state state;
    uint64_t started_ms; /* since 1970 */

    const char *name;    /* of its named task, while it runs or its sandbox is kept */
    const char *sandbox; /* likewise: that name, or else one of `in` */
    const char *session; /* the agent's, once that has begun */
    const char *step;    /* as gw_step_name() has it; NULL if it was left, or is done */
    const char *text;    /* what it is doing; or why it was left, or did not pass */

    const char *outcome; /* as in gw_task_result */
    int exit_code;
    uint64_t duration_ms;
    uint64_t tokens;
    double cost_usd; /* negative if it is not known */
} gw_attempt;

typedef struct gw_batch_task {
    const char *id;
    const char *title; /* the start of its prompt, on one line */
    /* The number of its best attempt, or 0 if none is done. One that passed beats one that failed,
     * and that an error; then the lower cost counts, the fewer tokens, and the lower number. */
    uint64_t best;
    const gw_attempt *const *attempts; /* as many as the status says */
} gw_batch_task;

typedef struct gw_batch_status {
    size_t task_count;
    const gw_batch_task *const *tasks; /* in the order in which the batch first met them */
    uint64_t attempts;                 /* of each */
    uint64_t parallel;

    uint64_t waiting, running, passed, failed, errors; /* attempts */
    double cost_usd;       /* of all that ended here, also if redone; negative if none told any */
    uint64_t started_ms;   /* since 1970, of the latest start */
    uint64_t time_left_ms; /* an estimate, or 0 */

    bool is_active; /* a process is running the batch */
    /* Of the latest start, once that has ended, or else -1: 0 if all passed, 1 if all are done, and
     * GW_EXIT_ERROR or 128+N if some are not. */
    int exit_code;
    const char *error; /* why they are not, or NULL */
} gw_batch_status;

/* After the events read so far. It holds until the next call of gw_batch_next(). */
const gw_batch_status *gw_batch_describe(gw_batch *batch);

/* The chance that at least one of `k` attempts at a task passes, as the mean over the tasks. Errors
 * are left out, and a task with fewer other results counts with those. Negative if none has any. */
double gw_batch_pass_at(gw_batch *batch, uint64_t k);
/* The counts, those rates and each task's best attempt, as one line of JSON for free(). */
gw_code gw_batch_summary(gw_batch *batch, char **json, gw_error *error);
/* The attempt's result.json, likewise. GW_ERR_NOT_FOUND if it is not done. */
gw_code gw_batch_result(gw_batch *batch, const gw_attempt *attempt, char **json, gw_error *error);

/* ---- Events ---- */

/* Later releases may add types: skip unknown ones. */
typedef enum gw_batch_event_type {
    GW_BATCH_BEGIN = 1,    /* a process has started the batch; the tasks may have changed */
    GW_BATCH_START = 2,    /* an attempt begins */
    GW_BATCH_JOIN = 3,     /* or is taken up where it stands */
    GW_BATCH_STEP = 4,     /* it comes to another step */
    GW_BATCH_ACTIVITY = 5, /* its agent calls a tool, or the like */
    GW_BATCH_FAULT = 6,    /* it met one, and will be tried again */
    GW_BATCH_LEFT = 7,     /* it is left running */
    GW_BATCH_RESET = 8,    /* it is waiting again */
    GW_BATCH_RESULT = 9,   /* it is done */
    GW_BATCH_WARNING = 10, /* with or without an attempt */
    GW_BATCH_END = 11,     /* that process has stopped */
    GW_BATCH_NOTE = 12,    /* like a warning, but nothing is wrong */
    GW_BATCH_CLEAR = 13    /* what was left of an attempt's sandbox has been destroyed */
} gw_batch_event_type;

typedef struct gw_batch_event {
    gw_batch_event_type type;
    const gw_attempt *attempt; /* as it stands afterwards, or NULL */
    const char *text;          /* or NULL */
    const char *json;          /* the event as one line */
} gw_batch_event;

/* ---- Running and watching ---- */

/* Checks the options, the credentials and every line before it makes any sandbox, and starts the
 * batch's threads. GW_ERR_CONFLICT if another process is running the batch in that folder, and
 * GW_ERR_FORBIDDEN if a line's commands need consent, as for gw_config_apply(). */
gw_code gw_batch_start(const gw_batch_options *options, gw_batch **batch, gw_error *error);
/* Reads a batch's folder as it stands, and changes nothing. GW_ERR_NOT_FOUND if it is none. */
gw_code gw_batch_watch(const char *out, gw_batch **batch, gw_error *error);
/* Cancels a batch that this handle runs, and waits for its threads. */
void gw_batch_close(gw_batch *batch);

/* Gives the next event, which holds until the next call of this function. It reads only what is
 * new. GW_END once no process runs the batch; a watcher may ask again, in case one starts. */
gw_code gw_batch_next(gw_batch *batch, const gw_batch_event **event, int timeout_ms,
                      gw_error *error);
/* For a loop of your own: after GW_AGAIN, it becomes readable when there is more. A watcher has
 * none, which is -1, and asks from time to time. */
int gw_batch_fd(const gw_batch *batch);

/* Starts no more attempts, leaves those that are running, and ends with the exit code 128 +
 * `signal`. Safe from any thread, but not from a signal handler. */
void gw_batch_cancel(gw_batch *batch, int signal);

#ifdef __cplusplus
}
#endif

#endif
