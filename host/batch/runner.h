/* The running of a batch. Each of its workers is a thread that sees one attempt through at a time,
 * with blocking calls. What they share is fixed once they have started, or else under `lock`; but
 * only its own worker changes an attempt, and so may read it freely. A runner owns all of it.
 *
 * What makes a kill harmless is the order of the writes. An attempt's name is on the disk before
 * its task starts, and its result.json before the named task is forgotten. */
#ifndef HOST_BATCH_RUNNER_H
#define HOST_BATCH_RUNNER_H

#include <pthread.h>

#include "host/batch/events.h"
#include "host/batch/input.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/debug/mask/scan.h"
#include "host/task/plan.h"

/* In an attempt's folder. */
#define RESULT_FILE     "result.json"
#define PATCH_FILE      "changes.patch"
#define RECORDING_FILE  "run.gwr"
#define TRAJECTORY_FILE "trajectory.json"

#define BRIEF_MAX 160 /* of a title, or of what an attempt is doing */

/* One of the sandboxes that exist. */
struct shared_box {
    const char *name;
    uint64_t guests;
    uint64_t shunned_until_ms; /* after a fault, or it would draw all tasks by failing fastest */
};

struct worker {
    struct runner *runner;
    pthread_t thread;
    gw_task *task; /* for others to cancel, under the lock */
    bool is_tidying;

    struct attempt *attempt;
    struct shared_box *box;
    bool is_joined;   /* an earlier process began this try */
    bool has_sandbox; /* or may have */
    gw_step failed_step;
    unsigned restarts;
};

struct runner {
    gw_batch_options options; /* without its pointers */
    struct task_plan base;
    gw_provider_options provider;
    gw_loop_options loop;
    struct string_list texts, firm_keys;
    struct batch_input input;
    char *out;            /* absolute, and without symlinks */
    const char *patches;  /* the folder in which tasks write theirs, before any masking */
    uint64_t patience_ms; /* with one attempt's faults */
    gw_masker *masker;
    struct secrets secrets; /* the user's own values, and no mere forms of keys */

    pthread_mutex_t lock;
    pthread_cond_t stopping;
    struct events events;
    int results_fd;
    int bell[2]; /* a pipe that gets a byte with each event */
    struct shared_box *boxes;
    size_t box_count;
    struct worker *workers;
    size_t worker_count, busy_count;

    struct buf queue; /* pointers to attempts */
    size_t place;
    uint64_t setbacks; /* new attempts in a row that were given up */
    int signal;
    bool is_closed;   /* no new attempt begins */
    bool is_stopped;  /* and those that run are left */
    gw_error trouble; /* why, unless it is a signal */
    gw_error failure; /* of the events themselves, which can then tell nothing more */
    bool has_ended;
};

static inline bool runner_wants(const struct runner *runner, uint64_t flag)
{
    return runner->options.flags & flag;
}

/* ---- Before the threads (prepare.c) ---- */

/* Fills a new runner: checks all, takes the folder, and works out the first events. */
gw_code runner_prepare(struct runner *runner, const gw_batch_options *given, struct buf *opening,
                       gw_error *error);

/* ---- The lines and what the folder knows (match.c) ---- */

/* Refuses two lines with one id. */
gw_code match_check_ids(const struct batch_input *input, gw_error *error);
/* Gives each line an id, and writes the events that bring the roster into line with the input. */
gw_code match_lines(struct runner *runner, struct buf *opening, gw_error *error);

/* ---- The options of one task (order.c) ---- */

/* A provider on a loop of its own, for short errands. Starts zeroed. */
struct errand {
    gw_loop *loop;
    gw_provider *provider;
};

gw_code errand_open(struct errand *errand, const struct runner *runner, gw_error *error);
void errand_close(struct errand *errand);

/* Starts zeroed, but for its first part, and must not move. */
struct batch_order {
    const struct runner *runner;
    gw_provider *provider;
    const char *in;
    bool may_consent;

    gw_task_options task;
    gw_sandbox_options sandbox;
    gw_agent_options agent;
    gw_config *line, *project;
    struct string_list texts, exclude;
};

/* Lays the project's settings and then the line's over the batch's. Free it whatever happens. */
gw_code batch_order_read(struct batch_order *order, const struct line *line, gw_error *error);
void batch_order_free(struct batch_order *order);

/* ---- Threads and the queue (runner.c) ---- */

/* `reader` is opened at the point before this start's events. */
gw_code runner_start(const gw_batch_options *options, struct events *reader, struct runner **runner,
                     gw_error *error);
void runner_cancel(struct runner *runner, int signal);
/* GW_AGAIN while it runs; then GW_END, or the failure that kept it from writing its events. */
gw_code runner_look(struct runner *runner, gw_error *error);
void runner_free(struct runner *runner);

/* Closes the event, appends it and frees it. False if the batch has had to stop. */
bool runner_tell(struct runner *runner, struct buf *event);
/* The same for the event of a result, which also goes into results.jsonl. */
bool runner_tell_result(struct runner *runner, struct buf *event, const struct buf *result);
/* Lets no new attempt begin; `at_once`, it also leaves those that run. */
void runner_stop(struct runner *runner, const gw_error *why, bool at_once);
bool runner_is_stopped(struct runner *runner);
/* Whether a new try may begin. */
bool runner_admit(struct worker *worker);
/* Chooses the box for a new try, or counts a running one in its own. NULL if there are none. */
const char *runner_seat(struct worker *worker);
/* Makes `task`, which may be NULL, the one that a stop cancels. Only a signal cancels tidying. */
void runner_entrust(struct worker *worker, gw_task *task, bool is_tidying);
/* Waits after a fault. False if the batch has stopped meanwhile. */
bool runner_back_off(struct worker *worker, uint64_t ms);

/* ---- One attempt (attempt.c) ---- */

/* Takes it as far as it will go. False, with the reason, if faults or a stop had the last word. */
bool attempt_run(struct worker *worker, gw_error *why);
bool attempt_abandon(struct worker *worker, gw_error *why);

/* ---- Its named task (follow.c) ---- */

/* Runs or continues it. `*task` is the caller's to close, and `*result` lives as long as that. */
gw_code follow_task(struct worker *worker, gw_task **task, const gw_task_result **result,
                    gw_error *error);
/* Destroys its sandbox, and all that the host has saved of it. */
gw_code discard_task(struct worker *worker, gw_error *error);
/* Only the second, for one that has finished. */
gw_code forget_task(struct worker *worker, gw_error *error);

/* ---- Its files (results.c) ---- */

/* With a NULL `out` it is relative to that. */
bool attempt_path(struct buf *path, const char *out, const gw_attempt *attempt, const char *file);
bool exact_patch_path(struct buf *path, const struct worker *worker);
/* Fills the empty `json` with its result.json, on one line with no end. GW_ERR_NOT_FOUND if that is
 * missing or damaged. */
gw_code result_load(const char *out, const gw_attempt *attempt, struct buf *json, gw_error *error);
/* The same, parsed, and with its line ended. Starts zeroed; free it whatever happens. */
struct saved_result {
    struct buf text;
    struct json_doc doc;
    struct json json;
};
gw_code saved_result_read(struct saved_result *saved, const struct worker *worker, gw_error *error);
void saved_result_free(struct saved_result *saved);
/* Makes its folder, with no result in it. One that holds an agent's work is first set aside. */
gw_code results_clear(struct worker *worker, gw_error *error);
/* Writes the attempt's files from its task's result, result.json last. One that does not
 * stand is of a try that another will follow. */
gw_code results_save(struct worker *worker, const gw_task_result *result, bool stands,
                     gw_error *error);
/* Writes results.jsonl anew from the attempts that are done, and opens it for more. */
gw_code results_list(struct runner *runner, gw_error *error);
gw_code results_summarize(const struct runner *runner, gw_error *error);
/* Writes at most `max` bytes of `text` on one line, with secrets masked. */
void put_brief(struct buf *out, const char *key, const struct runner *runner, const char *text,
               size_t max);
/* As event_open(), for a text that may hold secrets or come from a sandbox. */
void event_open_masked(struct buf *out, gw_batch_event_type type, const struct worker *worker,
                       const char *text);
/* Tells such an event, with no more in it. */
void worker_tell(struct worker *worker, gw_batch_event_type type, const char *text);

#endif
