#include "bridge/jobs/registry.h"

#include <stdlib.h>
#include <string.h>

#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/savepoint.h"
#include "bridge/jobs/waiters.h"
#include "bridge/os/bridge.h"

#define LIVE_MAX 1024

struct list registry = {&registry, &registry};

struct job *registry_find(const char *id)
{
    for (struct list *node = registry.prev; node != &registry; node = node->prev) {
        struct job *job = CONTAINER_OF(node, struct job, node);
        if (strcmp(job->spec.id, id) == 0)
            return job;
    }
    return NULL;
}

struct job *requested_job(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    const char *id = "";
    if (arg_required(args, "job", &fault) && arg_string(args, "job", &id, &fault)) {
        struct job *job = registry_find(id);
        if (job)
            return job;
        fault_set(&fault, FAULT_NOT_FOUND,
                  "the sandbox has no job named \"%.80s\"; `gangway jobs` lists those that it has",
                  id);
    }
    reply_fault(rpc, &fault);
    return NULL;
}

size_t registry_live_count(void)
{
    size_t count = 0;
    LIST_EACH (struct job, job, &registry, node)
        count += !job_is_over(job);
    return count;
}

bool registry_admits(struct fault *fault)
{
    if (bridge.ending)
        return fault_set(fault, FAULT_CLOSED, "the bridge is stopping, and starts no more jobs");
    if (registry_live_count() >= LIVE_MAX)
        return fault_set(fault, FAULT_LIMIT,
                         "the sandbox already runs %d jobs; stop one, or wait for one to end",
                         LIVE_MAX);
    return true;
}

void registry_add(struct job *job)
{
    static uint64_t last_serial;
    /* Recovery goes from old to new, so of two jobs with one id the one being removed goes. */
    struct job *older = registry_find(job->spec.id);
    if (older) {
        older->removal_wanted = true;
        lifecycle_stop(older, older->spec.grace_ms);
        job_update(older);
    }
    job->serial = ++last_serial;
    list_append(&registry, &job->node);
}

void registry_discard(struct job *job)
{
    struct fault why;
    fault_set(&why, FAULT_NOT_FOUND, "job %s was removed", job->spec.id);
    alarm_cancel(&job->expiry_alarm);
    list_remove(&job->node);
    list_remove(&job->in_over);
    waiters_dismiss(job);
    readers_dismiss(job, &why);
    lifecycle_free(job);
    savepoints_end(job);
    input_free(&job->input);
    output_close(&job->output);
    journal_free(&job->journal);
    spec_free(&job->spec);
    buf_free(&job->keys);
    buf_free(&job->checkpoint);
    free(job->result);
    free(job);
}

/* ---- Stopping ---- */

static bool is_handed_over(const struct job *job)
{
    return bridge.ending == HANDING_OVER && job->run.is_durable;
}

void registry_stop_all(void)
{
    LIST_EACH (struct job, job, &registry, node) {
        if (!job_is_over(job) && !is_handed_over(job)) {
            lifecycle_stop(job, job->spec.grace_ms);
            job_update(job);
        }
    }
}

bool registry_is_settled(void)
{
    LIST_EACH (struct job, job, &registry, node)
        if (!is_handed_over(job) &&
            (!job_is_over(job) || (job->journal.store && !store_is_settled(job->journal.store))))
            return false;
    return true;
}

void registry_release_all(void)
{
    LIST_EACH (struct job, job, &registry, node)
        if (!is_handed_over(job))
            run_release(&job->run);
}
