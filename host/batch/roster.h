/* What a batch's events add up to: its tasks, and how each attempt stands. The process that runs a
 * batch and every one that watches it learn all that they know from here. No I/O. A zeroed roster
 * is empty, and owns its tasks and attempts, which never move. */
#ifndef HOST_BATCH_ROSTER_H
#define HOST_BATCH_ROSTER_H

#include <gangway.h>

#include "protocol/base/json.h"

#define BATCH_VERSION    1
#define ATTEMPTS_MAX     1000
#define ALL_ATTEMPTS_MAX 1000000
#define TASK_ID_MAX      100
#define DIGEST_LEN       16

/* In a batch's folder, beside a folder for each task. */
#define EVENTS_FILE  "events.jsonl"
#define RESULTS_FILE "results.jsonl"
#define SUMMARY_FILE "summary.json"

struct attempt {
    gw_attempt shown;
    struct batch_task *task;
    char *name, *in, *session, *step, *text, *outcome;
    gw_sandbox_kind kind;
    bool is_counted;  /* the latest start wants it */
    bool is_prompted; /* its agent's step has begun */
};

struct batch_task {
    gw_batch_task shown;
    size_t index; /* by which events name it */
    char *id, *title;
    char digest[DIGEST_LEN + 1]; /* of its line */
    bool is_listed;              /* it is still among the tasks */
    const struct line *line;     /* that stands for it, in the process that runs the batch */
    struct attempt **attempts;
    size_t attempt_count;
};

struct roster {
    gw_batch_status status;
    struct buf tasks, listed; /* pointers */
    struct buf settings;      /* of the latest start, as plan_put_digests() writes them */
    char *out;                /* where the folder was at the latest start, or NULL */
    char *error;
    bool has_begun;
    bool is_redoing;              /* attempts were put back, and are not all done yet */
    uint64_t timed, timed_sum_ms; /* the attempts that began and ended since the latest start */

    struct json_doc doc;
    gw_batch_event event; /* of the last line; its type is 0 if it is nothing to tell */
};

/* Takes the next line of the events, which must hold for as long as `event` is used. One that is
 * torn or unknown changes nothing. GW_ERR_UNSUPPORTED if they are from a later release. */
gw_code roster_apply(struct roster *roster, const char *line, size_t len, gw_error *error);
/* A process that is killed does not say that it has left its attempts. */
void roster_set_active(struct roster *roster, bool is_active);
void roster_free(struct roster *roster);

/* What the events call this type. */
const char *batch_event_name(gw_batch_event_type type);
/* GW_ATTEMPT_ERROR unless `name` is that of another state that is done. */
gw_attempt_state result_state_named(struct json name);
/* Why `id` cannot name a task's folder, as the end of a sentence; or NULL. */
const char *task_id_objection(const char *id);

static inline size_t roster_count(const struct roster *roster)
{
    return roster->tasks.len / sizeof(struct batch_task *);
}

static inline struct batch_task *roster_at(const struct roster *roster, size_t index)
{
    return ((struct batch_task **)(void *)roster->tasks.data)[index];
}

static inline bool is_done(const gw_attempt *attempt)
{
    return attempt->state >= GW_ATTEMPT_PASSED;
}

/* ---- summary.c ---- */

uint64_t roster_time_left(const struct roster *roster);
double roster_pass_at(const struct roster *roster, uint64_t k);
void roster_put_summary(const struct roster *roster, struct buf *out);

#endif
