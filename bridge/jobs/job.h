/* A job: a supervised process tree and its journal. The registry owns every job; a job owns all
 * that it embeds, its readers and the requests that wait on it.
 *
 * Whatever happens to a job, the code that learns of it notes the fact and calls job_update(),
 * which brings everything else into line: the phase, what is polled, the readers and the waiters.
 */
#ifndef BRIDGE_JOBS_JOB_H
#define BRIDGE_JOBS_JOB_H

#include "bridge/clients/rpc.h"
#include "bridge/jobs/input.h"
#include "bridge/jobs/journal/journal.h"
#include "bridge/jobs/output.h"
#include "bridge/jobs/process/run.h"
#include "bridge/jobs/process/spec.h"

#define SUMMARY_VERSION 1
#define REQUESTS_KEPT   64

enum job_phase {
    JOB_SCANNING, /* taking the baseline for a report of changes */
    JOB_RUNNING,
    JOB_DRAINING,   /* the program has exited; descendants get a moment to finish writing */
    JOB_SWEEPING,   /* stopping those descendants */
    JOB_FLUSHING,   /* reading the last of the output */
    JOB_RESTARTING, /* waiting to run again */
    JOB_REPORTING,  /* scanning for changes */
    JOB_ENDED,      /* the exit record is written; kept children may live on */
};

struct job {
    struct list node, in_over;
    uint64_t serial;
    void (*update)(struct job *job); /* the supervisor's */
    struct spec spec;
    struct journal journal;
    struct run run;
    struct job_output output;
    struct job_input input;

    enum job_phase phase;
    struct alarm phase_alarm, timeout_alarm, expiry_alarm;
    struct alarm attendance_alarm;
    uint64_t unattended_ms; /* for how long no consumer has been seen, if the spec has a limit */
    struct tracker *tracker;
    bool phase_is_over; /* its alarm has rung, or its scan is done */
    bool stop_wanted, timed_out, removal_wanted;
    unsigned restarts, quick_failures;
    uint64_t started_us, ended_us;
    uint64_t run_began_ms, deadline_ms; /* on the loop's clock; the second is 0 for none */
    char *result; /* JSON, once it is known; that can be before the exit record has room */

    struct list readers, waiters;
    struct reader *consumer;
    uint64_t epoch, consumer_id; /* the latest consumer's name for itself, or 0 */
    struct buf keys;             /* hashes of the keys that inputs and notes have used */
    struct buf checkpoint;       /* JSON */
    /* The ids of the latest inputs and notes, for a client that has lost the reply. */
    uint64_t requests[REQUESTS_KEPT], request_count;
    struct savepoints *savepoints; /* NULL unless it is durable */
};

/* May free the job, if its removal was asked for. */
static inline void job_update(struct job *job)
{
    job->update(job);
}

/* By a request or a shutdown, and not by its timeout. */
static inline bool job_was_stopped(const struct job *job)
{
    return job->stop_wanted && !job->timed_out;
}

/* No process is left, and none will start. */
static inline bool job_is_over(const struct job *job)
{
    return job->result && !job->run.is_live;
}

/* Its journal keeps more than the exit record. */
static inline bool job_has_output(const struct job *job)
{
    return journal_oldest(&job->journal) < job->journal.exit_offset;
}

#endif
