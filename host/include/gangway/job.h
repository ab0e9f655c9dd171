/* Jobs: supervised process trees, and the journal of all that each one does.
 *
 * A job belongs to the bridge, and goes on when its handle is closed or the host dies. A gw_job is
 * one reader of the journal: the job's only consumer, which acknowledges records and writes stdin,
 * or one of any number of observers, which never slow it. The caller owns each handle and list. */
#ifndef GANGWAY_JOB_H
#define GANGWAY_JOB_H

#include "client.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_job gw_job;

#define GW_JOB_STDIN         0x001u /* keep stdin open; without this it is empty */
#define GW_JOB_PTY           0x002u /* a terminal in place of pipes; all output is stdout */
#define GW_JOB_KEEP_CHILDREN 0x004u /* leave descendants running when the program exits */
#define GW_JOB_RECORD        0x008u /* keep the journal on the sandbox's disk */
#define GW_JOB_DETACH        0x010u /* record, and have no consumer: the handle only names the job */
#define GW_JOB_RESTART       0x020u /* run a detached job without stdin again when it fails */
#define GW_JOB_RECORD_STDIN  0x040u /* journal stdin's content, and not only its length */
#define GW_JOB_CHECKPOINTS                                                                         \
    0x080u                    /* at the quota, keep what follows the last checkpoint longest       \
                               */
#define GW_JOB_ASYNC   0x100u /* return at once; gw_job_next() reports a refusal */
#define GW_JOB_CHANGES 0x200u /* at its end, note which files under `cwd` it changed */
/* Start with the environment that the user's login shell and ~/.bashrc would give now; `env` still
 * has the last word. Reading them is a wait, even with GW_JOB_ASYNC. It does nothing where the home
 * is not the sandbox's own, as on the local provider. */
#define GW_JOB_PROFILE 0x400u
/* At a quota, a recorded job loses its oldest output, even unread, and does not block. Asking the
 * bridge whether it can is a wait, even with GW_JOB_ASYNC. */
#define GW_JOB_DROP_WHEN_FULL 0x800u

typedef struct gw_job_options {
    size_t size;
    const char *const *argv; /* the program and its arguments, ending in NULL; no shell is used */
    const char *shell;       /* or a command line for /bin/sh */
    const char *id;          /* if this job exists it is not run again; default: a random id */
    const char *cwd;         /* relative to the sandbox's working directory */
    const char *const *env;  /* "NAME=value" to set, "NAME" to unset; ends in NULL */
    const char *user;        /* another user's name; the bridge must run as root */
    const char *meta;        /* a JSON object of up to 16 KiB, kept with the job */
    uint64_t timeout_ms;     /* stop the job after this long */
    uint64_t grace_ms;       /* between TERM and KILL; default 5 s */
    uint16_t rows, cols;     /* of the pty; default 24 by 80 */
    uint32_t flags;
} gw_job_options;

typedef enum gw_end_reason {
    GW_JOB_EXITED = 1,
    GW_JOB_SIGNALED = 2,
    GW_JOB_TIMED_OUT = 3,   /* `code` or `signal` tells how it then ended */
    GW_JOB_NOT_STARTED = 4, /* the program could not be run */
    GW_JOB_LOST = 5         /* its bridge or keeper died, and the outcome is unknown */
} gw_end_reason;

typedef struct gw_result {
    gw_end_reason reason;
    int code;            /* the exit code, or -1 */
    int signal;          /* Linux's number for the signal that ended it, or 0 */
    int status;          /* as a shell would report it: the code, 128+N, 124, 125, 126 or 127 */
    bool out_of_memory;  /* only on the kernel's evidence */
    const char *message; /* one sentence on how it ended */
    const char *json;    /* the payload of the exit record */
} gw_result;

/* Later releases may add types: skip those that you do not know. */
typedef enum gw_record_type {
    GW_RECORD_GAP = 0, /* `offset` up to `next` is no longer kept, or was damaged */
    GW_RECORD_SPAWNED = 1,
    GW_RECORD_STDIN = 2,
    GW_RECORD_STDIN_LENGTH = 3,
    GW_RECORD_STDIN_CLOSED = 4,
    GW_RECORD_STDOUT = 5,
    GW_RECORD_STDERR = 6,
    GW_RECORD_RESIZE = 7,
    GW_RECORD_SIGNAL = 8,
    GW_RECORD_NOTE = 9,
    GW_RECORD_RESTART = 10,
    GW_RECORD_EXITED = 11
} gw_record_type;

typedef struct gw_record {
    gw_record_type type;
    uint64_t offset, next; /* where it starts, and where to go on from once it is dealt with */
    uint64_t time_us;      /* since 1970, by the sandbox's clock */
    const char *data;      /* bytes for stdin, stdout and stderr, else JSON; a NUL follows */
    size_t len;
} gw_record;

/* A stable name such as "stdout"; "unknown" for a type from a later release. */
const char *gw_record_type_name(gw_record_type type);

/* ---- Starting and joining ---- */

/* Starts a job and becomes its consumer. A program that cannot be run is no failure here: the job
 * ends as GW_JOB_NOT_STARTED. GW_ERR_CONFLICT if the id is taken by a different command. If the
 * call is cancelled, a job that was given no id is told to stop. */
gw_code gw_spawn(gw_view *view, const gw_job_options *options, gw_job **job, gw_error *error);

#define GW_ATTACH_OBSERVE   0x1u /* observe, and leave the consumer be */
#define GW_ATTACH_FROM      0x2u /* start at `from` */
#define GW_ATTACH_NO_FOLLOW 0x4u /* observers: end where the journal ends now */
#define GW_ATTACH_ASYNC     0x8u /* return at once; gw_job_next() reports a refusal */
/* If `from` is no longer kept, a consumer gets a gap and not GW_ERR_GAP, as it does without `from`.
 */
#define GW_ATTACH_TAKE_GAP 0x10u

typedef struct gw_attach_options {
    size_t size;
    uint64_t from; /* a record's `offset` or `next` */
    uint64_t flags;
} gw_attach_options;

/* Joins a job. A consumer displaces the one before it, and starts by default at the first record
 * that was not acknowledged. An observer starts by default at 0. */
gw_code gw_attach(gw_client *client, const char *id, const gw_attach_options *options, gw_job **job,
                  gw_error *error);
/* Lets go of the handle. The job and its stdin are left as they are. */
void gw_job_close(gw_job *job);
/* The same, but first tells a job that has not ended to stop. Does not wait. */
void gw_job_abandon(gw_job *job);

const char *gw_job_id(const gw_job *job);
/* Where a later gw_attach() should start: the first record that is not acknowledged. */
uint64_t gw_job_offset(const gw_job *job);

/* ---- Reading ---- */

/* Acknowledges the record before, and gives the next, which holds until the next call of this
 * function. GW_END follows the exit record. */
gw_code gw_job_next(gw_job *job, const gw_record **record, int timeout_ms, gw_error *error);
/* Acknowledges the last record without asking for another. */
void gw_job_acknowledge(gw_job *job);
/* NULL until gw_job_next() has given the exit record. It lives as long as the handle. */
const gw_result *gw_job_result(const gw_job *job);

/* ---- Writing ---- */

/* Queues all of `data` for stdin. While it waits for room it takes in the job's output, so that a
 * filter cannot deadlock; that output counts as acknowledged, and is held for gw_job_next(), up to
 * 64 MiB. GW_ERR_CLOSED if the job has closed its stdin or ended. */
gw_code gw_job_write(gw_job *job, const void *data, size_t len, gw_error *error);
/* How much gw_job_write() would take without waiting. */
size_t gw_job_room(const gw_job *job);
/* End-of-file, after all that was written. Does not wait. */
void gw_job_close_stdin(gw_job *job);
/* Does not wait. */
gw_code gw_job_resize(gw_job *job, uint16_t rows, uint16_t cols, gw_error *error);

/* ---- Any job, by its id ---- */

/* Appends `data` to stdin whole or not at all, up to 64 MiB. With a `key`, only the first call from
 * any process does so, and later ones return GW_ERR_EXISTS. */
gw_code gw_job_send(gw_client *client, const char *id, const char *key, const void *data,
                    size_t len, gw_error *error);
/* Appends a JSON value to the journal as a note; `key` works as above. */
gw_code gw_job_note(gw_client *client, const char *id, const char *key, const char *json,
                    gw_error *error);

/* Sends a signal, such as "INT", to the job's process group. */
gw_code gw_job_signal(gw_view *view, const char *id, const char *signal, gw_error *error);
/* TERM to the whole tree, then KILL after `grace_ms` (0: the job's own). Returns once every
 * process is gone. */
gw_code gw_job_stop(gw_view *view, const char *id, uint64_t grace_ms, gw_error *error);
/* The same with the job's own grace, but without waiting, so that the caller can go on reading: a
 * job that has last words cannot end until they are taken. */
gw_code gw_job_ask_to_stop(gw_job *job, gw_error *error);
/* Stops the job, and forgets it and its journal. */
gw_code gw_job_remove(gw_view *view, const char *id, gw_error *error);

typedef struct gw_job_info {
    const char *id;
    const char *state;       /* "running", "restarting", "stopping", "lingering" or "ended" */
    const char *command;     /* for display: on one line, and perhaps cut short */
    const char *blocked;     /* NULL, or why the bridge is not taking its output */
    const char *meta;        /* JSON, or NULL */
    const char *json;        /* all that the bridge says of the job */
    const gw_result *result; /* NULL until it has ended */
    int64_t pid;
    uint64_t started_us;
    uint64_t oldest, acknowledged, end; /* offsets in the journal */
    uint32_t flags;                     /* GW_JOB_*; GW_JOB_STDIN only while stdin is open */
    const char *advice; /* with `blocked`: a sentence on why, and on what lets it go on */
    bool durable;       /* it would outlive a crash or a relaunch of the bridge */
} gw_job_info;

typedef struct gw_job_list {
    size_t count;
    const gw_job_info *const *jobs; /* oldest first */
} gw_job_list;

/* Describes all jobs if `id` is NULL; else that one, with its processes in `json`. */
gw_code gw_jobs(gw_client *client, const char *id, gw_job_list **list, gw_error *error);
/* Waits for a job to end, without reading its journal, and gives a list of that one job. */
gw_code gw_job_wait(gw_client *client, const char *id, gw_job_list **list, gw_error *error);
void gw_job_list_free(gw_job_list *list);
/* The job as it was when this handle joined it; NULL until the bridge has answered. */
const gw_job_info *gw_job_describe(const gw_job *job);

/* ---- The short way ---- */

typedef struct gw_output {
    const gw_result *result;
    const char *out, *err; /* each has a NUL after it */
    size_t out_len, err_len;
} gw_output;

/* Runs a job to its end with `input` (which may be NULL) as its stdin, and collects up to 64 MiB
 * each of stdout and stderr. If it fails or is cancelled, the job is told to stop. Repeated with
 * an `id`, it skips as much of `input` as that job already has. */
gw_code gw_run(gw_view *view, const gw_job_options *options, const void *input, size_t input_len,
               gw_output **output, gw_error *error);
void gw_output_free(gw_output *output);

#ifdef __cplusplus
}
#endif

#endif
