#include "bridge/jobs/supervisor.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bridge/jobs/description.h"
#include "bridge/jobs/journal/durable.h"
#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/retention.h"
#include "bridge/jobs/savepoint.h"
#include "bridge/jobs/waiters.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"

static bool is_all_on_disk(const struct job *job)
{
    return job_is_over(job) && journal_is_closed(&job->journal) &&
           store_is_settled(job->journal.store) && !job->journal.store->error;
}

static void update(struct job *job)
{
    do {
        input_update(&job->input);
        lifecycle_advance(job);
        output_update(&job->output);
        savepoint_take(job);
    } while (journal_settle(&job->journal));
    input_deliver(&job->input);
    if (!poller_is_open(&job->input.pipe))
        run_close_stdin(&job->run);
    if (job->savepoints && is_all_on_disk(job))
        savepoints_end(job);
    readers_update(job);
    waiters_update(job);
    if (job_is_over(job))
        retention_retire(job);
}

static void on_input_changed(struct job_input *input)
{
    update(CONTAINER_OF(input, struct job, input));
}

static void on_output_changed(struct job_output *output)
{
    update(CONTAINER_OF(output, struct job, output));
}

static void on_journal_changed(struct journal *journal)
{
    update(CONTAINER_OF(journal, struct job, journal));
}

struct job *supervisor_new_job(const struct spec *spec)
{
    static const struct journal_ops journal_ops = {on_journal_changed, retention_free_disk,
                                                   retention_relieve_disk};
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->spec = *spec;
    job->update = update;
    job->started_us = wall_clock_us();
    list_init(&job->readers);
    list_init(&job->waiters);
    journal_init(&job->journal, &journal_ops);
    job->journal.drops_unread = spec->drop_when_full;
    input_init(&job->input, &job->spec, &job->journal, on_input_changed);
    output_init(&job->output, &job->spec, &job->journal, &job->input, on_output_changed);
    return job;
}

/* The time is in the folder's name, so a new job never meets the remains of one with its id. */
bool supervisor_put_folder(struct buf *dir, const struct job *job)
{
    return buf_printf(dir, "%s/jobs/%" PRIu64 "-%s", bridge.state_dir, job->started_us,
                      job->spec.id);
}

static bool begin_recording(struct job *job)
{
    struct buf dir = {.max = PATH_MAX};
    bool began = supervisor_put_folder(&dir, job) && journal_record_in(&job->journal, dir.data);
    buf_free(&dir);
    if (began)
        savepoints_begin(job);
    if (job->spec.checkpoints)
        job->journal.pinned = 0;
    return began;
}

struct job *supervisor_create_job(struct spec *spec, struct json args)
{
    struct job *job = supervisor_new_job(spec);
    if (!job) {
        spec_free(spec);
        return NULL;
    }
    job->input.is_open = job->spec.has_stdin;
    if (!job->spec.record || begin_recording(job)) {
        struct buf spawned = {0};
        spec_put_spawned(&spawned, &job->spec, args);
        if (journal_log(&job->journal, RECORD_SPAWNED, &spawned))
            return job;
    }
    registry_discard(job);
    return NULL;
}

void supervisor_start_job(struct job *job)
{
    registry_add(job);
    lifecycle_begin(job);
    job_save_summary(job);
}
