#include "bridge/jobs/ops.h"

#include <errno.h>
#include <string.h>

#include "bridge/clients/spawns.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/keyed.h"
#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/plumbing.h"
#include "bridge/jobs/queries.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/supervisor.h"
#include "bridge/jobs/waiters.h"
#include "protocol/base/signals.h"

typedef bool open_reader_fn(struct job *, const struct rpc *, struct json, uint64_t *,
                            struct fault *);

/* The reply goes at once, since the client cannot take the stream without its offset. */
static void reply_with_start(struct job *job, const struct rpc *rpc, uint64_t start)
{
    struct buf members = {0};
    json_put_u64(&members, "offset", start);
    job_describe(&members, job);
    reply(rpc, &members);
}

static void reply_with_reader(struct job *job, const struct rpc *rpc, struct json args,
                              open_reader_fn *open_reader)
{
    struct fault fault;
    uint64_t start;
    if (open_reader(job, rpc, args, &start, &fault))
        reply_with_start(job, rpc, start);
    else
        reply_fault(rpc, &fault);
    job_update(job);
}

/* ---- Starting and reading ---- */

static bool may_create(const struct spec *spec, struct json args, struct fault *fault)
{
    bool must_exist = false;
    return arg_bool(args, "if_exists", &must_exist, fault) &&
           (must_exist ? fault_set(fault, FAULT_NOT_FOUND, "there is no job %s", spec->id)
                       : registry_admits(fault));
}

static struct job *find_or_create_job(struct json args, bool *is_new, struct fault *fault)
{
    struct spec spec;
    struct job *job = NULL;
    *is_new = spec_read(&spec, args, fault) && !(job = registry_find(spec.id)) &&
              may_create(&spec, args, fault);
    if (*is_new) {
        if (!(job = supervisor_create_job(&spec, args)))
            fault_set(fault, FAULT_NO_MEMORY, NO_MEMORY_FOR_JOB);
        return job;
    }
    if (job && memcmp(job->spec.argv_hash, spec.argv_hash, sizeof spec.argv_hash) != 0) {
        fault_set(fault, FAULT_CONFLICT,
                  "job %s exists with another command (%.200s); choose another id", spec.id,
                  job->spec.command);
        job = NULL;
    }
    spec_free(&spec);
    return job;
}

/* Beforehand, since a refusal must mean that nothing has run and nobody was displaced. */
static bool check_streams(const struct rpc *rpc, struct json args, struct fault *fault)
{
    struct json output = json_get(args, "stream"), input = json_get(args, "stdin_stream");
    if (json_is_set(input) && json_u64_or(input, 0) == json_u64_or(output, json_u64_or(input, 0)))
        return fault_set(fault, FAULT_INVALID,
                         "\"stdin_stream\" needs a \"stream\" with another id");
    return (!json_is_set(output) || rpc_check_stream(rpc, args, "stream", fault)) &&
           (!json_is_set(input) || rpc_check_stream(rpc, args, "stdin_stream", fault));
}

/* These could be found wrong only once the job had started. */
static bool check_no_position(struct json args, struct fault *fault)
{
    return (!json_is_set(json_get(args, "from")) && !json_is_set(json_get(args, "epoch"))) ||
           fault_set(fault, FAULT_INVALID, "\"from\" and \"epoch\" go with job.attach");
}

/* The caller joins a new job before it starts, so that want of memory leaves nothing running. */
static void spawn(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    uint64_t start = 0, request = 0;
    bool is_new = false, has_reader = json_is_set(json_get(args, "stream"));
    bool is_sound = check_streams(rpc, args, &fault) && check_no_position(args, &fault) &&
                    arg_u64(args, "request", UINT64_MAX, &request, &fault);
    spawns_note(rpc, request);
    struct job *job = is_sound ? find_or_create_job(args, &is_new, &fault) : NULL;
    if (!job || !(has_reader ? reader_consume(job, rpc, args, &start, &fault)
                             : waiters_add(job, rpc, UNTIL_STARTED, &fault))) {
        reply_fault(rpc, &fault);
        if (job && is_new)
            registry_discard(job);
        return;
    }
    if (is_new)
        supervisor_start_job(job);
    if (has_reader)
        reply_with_start(job, rpc, start);
    job_update(job);
}

static void attach(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    struct job *job = requested_job(rpc, args);
    if (job && check_streams(rpc, args, &fault))
        reply_with_reader(job, rpc, args, reader_consume);
    else if (job)
        reply_fault(rpc, &fault);
}

static void observe(const struct rpc *rpc, struct json args)
{
    struct job *job = requested_job(rpc, args);
    if (job)
        reply_with_reader(job, rpc, args, reader_observe);
}

static void wait_for_end(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    struct job *job = requested_job(rpc, args);
    enum job_wait until = json_is_true(json_get(args, "or_blocked")) ? UNTIL_STUCK : UNTIL_ENDED;
    if (job && waiters_add(job, rpc, until, &fault))
        job_update(job);
    else if (job)
        reply_fault(rpc, &fault);
}

/* ---- Acting on one ---- */

/* The act itself never waits for room in the journal. */
static void log_and_reply(struct job *job, const struct rpc *rpc, enum record_type type,
                          struct buf *payload)
{
    if (journal_has_reserve(&job->journal))
        journal_log(&job->journal, type, payload);
    buf_free(payload);
    reply(rpc, NULL);
    job_update(job);
}

static void send_signal(const struct rpc *rpc, struct json args)
{
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    const char *given = json_text_or(json_get(args, "signal"), "");
    int number = signal_number(given);
    if (!number) {
        reply_error(rpc, FAULT_INVALID,
                    "\"%.40s\" is no signal; give a name such as TERM, or a number up to 64",
                    given);
    } else if (!run_signal(&job->run, number)) {
        reply_error(rpc, job->result ? FAULT_CLOSED : FAULT_CONFLICT, "job %s %s", job->spec.id,
                    job->result ? "has ended" : "has no process to take a signal just now");
    } else {
        char name[SIGNAL_NAME_SIZE];
        struct buf payload = {0};
        buf_printf(&payload, "{\"signal\":\"%s\"}", signal_name(number, name));
        log_and_reply(job, rpc, RECORD_SIGNAL, &payload);
    }
}

static bool apply_size(struct job *job, struct json args, struct fault *fault)
{
    uint64_t rows = job->spec.rows, cols = job->spec.cols;
    if (!arg_u64(args, "rows", UINT16_MAX, &rows, fault) ||
        !arg_u64(args, "cols", UINT16_MAX, &cols, fault))
        return false;
    if (!job->spec.pty)
        return fault_set(fault, FAULT_INVALID, "job %s has no terminal to resize", job->spec.id);
    job->spec.rows = rows;
    job->spec.cols = cols;
    return plumbing_resize(job) ||
           fault_set_errno(fault, errno, "cannot resize the terminal of job %s", job->spec.id);
}

static void resize(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    if (!apply_size(job, args, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct buf payload = {0};
    buf_printf(&payload, "{\"rows\":%u,\"cols\":%u}", (unsigned)job->spec.rows,
               (unsigned)job->spec.cols);
    log_and_reply(job, rpc, RECORD_RESIZE, &payload);
}

/* For a client that stops a job before it has heard whether its spawn was refused. */
static bool check_consumer(const struct job *job, const struct rpc *rpc, struct json args,
                           struct fault *fault)
{
    bool is_required = false;
    return arg_bool(args, "if_consumer", &is_required, fault) &&
           (!is_required || reader_belongs_to(job->consumer, rpc) ||
            fault_set(fault, FAULT_CONFLICT, "this client is not the consumer of job %s",
                      job->spec.id));
}

static void stop_until(const struct rpc *rpc, struct json args, enum job_wait until)
{
    struct fault fault;
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    uint64_t grace = job->spec.grace_ms;
    if (!arg_u64(args, "grace_ms", DURATION_MAX_MS, &grace, &fault) ||
        !check_consumer(job, rpc, args, &fault) || !waiters_add(job, rpc, until, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    job->removal_wanted |= until == UNTIL_REMOVED;
    lifecycle_stop(job, grace);
    job_update(job);
}

static void stop(const struct rpc *rpc, struct json args)
{
    stop_until(rpc, args, UNTIL_GONE);
}

static void remove_job(const struct rpc *rpc, struct json args)
{
    stop_until(rpc, args, UNTIL_REMOVED);
}

const struct op job_ops[] = {
    {"job.spawn", SCOPE_RESTRICTED, spawn},
    {"job.attach", SCOPE_RESTRICTED, attach},
    {"job.signal", SCOPE_RESTRICTED, send_signal},
    {"job.resize", SCOPE_RESTRICTED, resize},
    {"job.stop", SCOPE_RESTRICTED, stop},
    {"job.remove", SCOPE_RESTRICTED, remove_job},
    {"job.input", 0, add_input},
    {"job.note", 0, add_note},
    {"job.observe", SCOPE_RESTRICTED | SCOPE_OBSERVER, observe},
    {"job.wait", SCOPE_RESTRICTED | SCOPE_OBSERVER, wait_for_end},
    {"job.get", SCOPE_RESTRICTED | SCOPE_OBSERVER, get_job},
    {"job.list", SCOPE_RESTRICTED | SCOPE_OBSERVER, list_jobs},
    {0},
};
