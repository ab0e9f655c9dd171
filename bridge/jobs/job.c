#include "bridge/jobs/job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bridge/jobs/description.h"
#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/waiters.h"
#include "bridge/os/bridge.h"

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

struct job *job_create(struct spec *spec, struct json request)
{
    struct job *job = job_new(spec);
    if (!job) {
        spec_free(spec);
        return NULL;
    }
    job->input.is_open = job->spec.has_stdin;
    if (!job->spec.record || begin_recording(job)) {
        struct buf spawned = {0};
        spec_put_spawned(&spawned, &job->spec, request);
        if (job_log(job, RECORD_SPAWNED, &spawned))
            return job;
    }
    job_free(job);
    return NULL;
}

void job_start(struct job *job)
{
    registry_add(job);
    lifecycle_begin(job);
    job_save_summary(job);
}

void job_free(struct job *job)
{
    waiters_dismiss(job);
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

void job_update(struct job *job)
{
    input_update(job);
    lifecycle_advance(job);
    output_update(job);
    readers_update(job);
    waiters_update(job);
    if (job_is_over(job))
        registry_retire(job);
}
