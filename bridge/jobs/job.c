#include "bridge/jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bridge/bridge.h"
#include "bridge/clients.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"

#define WAITERS_MAX 4096

struct waiter {
    struct list node;
    struct request request;
    enum job_wait until;
};

static void on_journal_changed(struct journal *journal)
{
    job_update(CONTAINER_OF(journal, struct job, journal));
}

struct job *job_new(const struct spec *spec)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->spec = *spec;
    job->started_us = wall_clock_us();
    list_init(&job->readers);
    list_init(&job->waiters);
    journal_init(&job->journal, on_journal_changed);
    return job;
}

bool job_log(struct job *job, enum record_type type, struct buf *payload)
{
    bool logged =
        !payload->failed && journal_append(&job->journal, type, payload->data, payload->len);
    buf_free(payload);
    return logged;
}

/* The time is in the folder's name, so a new job never meets the remains of one with its id. */
static bool begin_recording(struct job *job)
{
    struct buf dir = {.max = PATH_MAX};
    bool began = buf_printf(&dir, "%s/jobs/%" PRIu64 "-%s", bridge.state_dir, job->started_us,
                            job->spec.id) &&
                 journal_record_in(&job->journal, dir.data);
    buf_free(&dir);
    if (job->spec.checkpoints)
        job->journal.pinned = 0;
    return began;
}

bool job_start(struct job *job, struct json request, struct fault *fault)
{
    struct buf spawned = {0};
    spec_put_spawned(&spawned, &job->spec, request);
    if (job->spec.record && !begin_recording(job))
        spawned.failed = true;
    if (!job_log(job, RECORD_SPAWNED, &spawned))
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for another job");
    job->input.is_open = job->spec.has_stdin;
    lifecycle_begin(job);
    job_save_summary(job);
    return true;
}

static void drop_waiter(struct waiter *waiter)
{
    list_remove(&waiter->node);
    free(waiter);
}

static void answer(struct job *job, struct waiter *waiter)
{
    struct buf members = {0};
    job_describe(&members, job);
    reply(&waiter->request, &members);
    drop_waiter(waiter);
}

void job_free(struct job *job)
{
    LIST_EACH (struct waiter, waiter, &job->waiters, node)
        answer(job, waiter);
    readers_dismiss(job);
    lifecycle_free(job);
    input_free(job);
    output_close(job);
    journal_free(&job->journal);
    spec_free(&job->spec);
    buf_free(&job->keys);
    buf_free(&job->checkpoint);
    free(job->result);
    free(job);
}

/* Each `wait` that was interrupted leaves a waiter, and a job may run for months. */
static size_t prune_waiters(struct job *job)
{
    size_t left = 0;
    LIST_EACH (struct waiter, waiter, &job->waiters, node) {
        if (client_find(waiter->request.client))
            left++;
        else
            drop_waiter(waiter);
    }
    return left;
}

bool job_await(struct job *job, const struct request *request, enum job_wait until,
               struct fault *fault)
{
    if (prune_waiters(job) >= WAITERS_MAX && until == UNTIL_ENDED)
        return fault_set(fault, FAULT_LIMIT, "%d requests already wait for job %s", WAITERS_MAX,
                         job->spec.id);
    struct waiter *waiter = malloc(sizeof *waiter);
    if (!waiter)
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge is out of memory");
    *waiter = (struct waiter){.request = *request, .until = until};
    list_append(&job->waiters, &waiter->node);
    return true;
}

/* Whoever hears that a job has ended can rely on the disk having it, if the disk can. */
static bool has_reached(const struct job *job, enum job_wait until)
{
    bool has_ended = job->result && (!job->journal.store || store_is_settled(job->journal.store));
    switch (until) {
    case UNTIL_STARTED:
        return job->run.pid != 0 || job->restarts > 0 || has_ended;
    case UNTIL_ENDED:
        return has_ended;
    case UNTIL_GONE:
        return has_ended && !job->run.is_live;
    case UNTIL_REMOVED:
        break;
    }
    return false;
}

void job_update(struct job *job)
{
    input_update(job);
    lifecycle_advance(job);
    output_update(job);
    readers_update(job);
    LIST_EACH (struct waiter, waiter, &job->waiters, node)
        if (has_reached(job, waiter->until))
            answer(job, waiter);
    if (job_is_over(job))
        registry_retire(job);
}
