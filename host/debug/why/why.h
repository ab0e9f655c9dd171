/* The inside of gw_why(). why.c gathers the evidence, with a job's recent past from why_history.c;
 * why_verdict.c judges it; why_report.c makes the public diagnosis. Each struct owns its members.
 */
#ifndef HOST_DEBUG_WHY_WHY_H
#define HOST_DEBUG_WHY_WHY_H

#include <gangway.h>

#include "protocol/base/json.h"

#define MOMENTS_MAX   12
#define PROCESSES_MAX 2048
#define WATCH_MIN_MS  100 /* Linux counts CPU time in steps of 10 ms */

/* ---- Choosing (why.c) ---- */

bool is_of_session(const gw_job_info *job, const char *session);
/* The job that a name stands for, as gw_why() has it, or NULL. */
const gw_job_info *choose_job(const gw_job_list *list, const char *name);
/* `place` is "sandbox" or "recording". */
gw_code fail_to_choose(const char *name, const char *place, gw_error *error);

/* gw_why() for a job's id, and options that have been read. */
gw_code diagnose(gw_client *client, const char *id, const gw_why_options *options,
                 gw_diagnosis **diagnosis, gw_error *error);

/* ---- The recent past (why_history.c) ---- */

struct moment {
    uint64_t time_us;
    const char *type;
    struct buf text;
    bool is_open; /* the next text of its type continues it */
};

struct history {
    uint64_t started_us; /* of the job, which tells it from another of the same id */
    gw_masker *masker;
    gw_decoder *decoder;                /* its position is how far the journal has been read */
    struct moment moments[MOMENTS_MAX]; /* the newest is last */
    size_t moment_count;
    bool is_whole;          /* nothing before it was left out */
    bool has_exit;          /* its exit record was among them */
    uint64_t output_us;     /* when it last printed, or 0 */
    uint64_t signals_sent;  /* by clients: bit N - 1 for signal N */
    bool stopped_by_bridge; /* as that shut down */

    /* Of an agent. */
    struct {
        uint64_t since_us; /* 0 unless the last news of the model was a retry */
        uint64_t next_us;  /* when the next attempt was due */
        int status;
        struct buf text;
    } retry;
    struct {
        gw_outcome outcome; /* or 0 */
        uint64_t time_us;
        struct buf error;
    } turn_end;
};

/* Reads the end of a job's journal, or goes on from where a history that is not zeroed had got to.
 * Free it whatever happens, which zeroes it. */
gw_code history_read(struct history *history, gw_client *client, const char *id, struct json job,
                     const char *const *secrets, gw_error *error);
void history_free(struct history *history);

/* Appends a tool's name, and what the call is about. */
void add_call(struct buf *line, const gw_event *call);

/* ---- The verdict (why_verdict.c) ---- */

struct suspect {
    gw_process process; /* its strings are the description's */
    bool polls_stdin, holds_output;
    bool is_new;       /* since the look before */
    bool was_runnable; /* at that look */
};

struct evidence {
    struct json job, before; /* its description, and an earlier one or a diagnosis, or nothing */
    uint64_t time_us;
    struct suspect *suspects; /* each is followed by its descendants */
    size_t suspect_count;
    struct history history;
    const gw_agent_status *agent; /* NULL for any other job */
};

struct finding {
    const char *cause;
    struct buf sentence, advice;
};

void judge(const struct evidence *evidence, struct finding *finding);

/* ---- The diagnosis (why_report.c) ---- */

/* Reads the fields that a description's processes share with a diagnosis's. */
gw_process process_from_json(struct json listed);
void diagnosis_put(struct buf *out, const struct evidence *evidence, const struct finding *finding);
/* Where a diagnosis keeps the history that it was made from, for the next one to take over. */
struct history *diagnosis_history(gw_diagnosis *diagnosis);
/* The text may be hostile. */
gw_code diagnosis_read(const char *text, size_t len, gw_diagnosis **diagnosis, gw_error *error);

#endif
