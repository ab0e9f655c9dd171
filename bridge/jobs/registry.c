#include "bridge/jobs/registry.h"

#include <stdlib.h>
#include <string.h>

#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/waiters.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"

#define LIVE_MAX           1024
#define OVER_MAX           1024
#define OVER_MEMORY_MAX    (8 * MIB)
#define UNRECORDED_KEPT_MS (24 * 60 * MINUTE_MS)
#define TIDY_DELAY_MS      10

struct list registry = {&registry, &registry};
static struct alarm tidy_alarm;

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
    if (bridge.stopping)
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
    job->serial = ++last_serial;
    list_append(&registry, &job->node);
}

void registry_discard(struct job *job)
{
    alarm_cancel(&job->expiry_alarm);
    list_remove(&job->node);
    waiters_dismiss(job);
    readers_dismiss(job);
    lifecycle_free(job);
    input_free(&job->input);
    output_close(&job->output);
    journal_free(&job->journal);
    spec_free(&job->spec);
    buf_free(&job->keys);
    buf_free(&job->checkpoint);
    free(job->result);
    free(job);
}

/* ---- Making room ---- */

struct usage {
    size_t count, memory;
};

/* A job that a client is still reading is never taken from it. */
static bool is_evictable(const struct job *job)
{
    return job_is_over(job) && !job->consumer;
}

/* The shared budget already bounds a window, so the unread output of a job whose consumer died is
 * kept whole. Whoever stopped a job has shown less interest in the rest. */
static size_t memory_of(const struct job *job)
{
    if (job->journal.store)
        return 0;
    return excess(ring_len(&job->journal.memory), job_was_stopped(job) ? 0 : job->journal.share);
}

static bool was_delivered(const struct job *job)
{
    return !job->journal.store && job->journal.acknowledged == job->journal.exit_offset;
}

static bool is_in_the_way(const struct job *job, const struct usage *usage)
{
    if (usage->count > OVER_MAX)
        return true;
    return job->journal.store ? store_total_size() >= bridge.total_quota
                              : usage->memory > OVER_MEMORY_MAX;
}

static void evict(struct usage *usage, bool only_delivered)
{
    LIST_EACH (struct job, job, &registry, node) {
        if (!is_evictable(job) || !is_in_the_way(job, usage) ||
            (only_delivered && !was_delivered(job)))
            continue;
        if (!only_delivered)
            bridge_log("forgetting job %s to make room", job->spec.id);
        usage->count--;
        usage->memory -= memory_of(job);
        registry_discard(job);
    }
}

/* The oldest go first, and before any other those whose every byte has been delivered. */
static void tidy(struct alarm *alarm)
{
    (void)alarm;
    struct usage usage = {0};
    LIST_EACH (struct job, job, &registry, node) {
        if (is_evictable(job)) {
            usage.count++;
            usage.memory += memory_of(job);
        }
    }
    evict(&usage, true);
    evict(&usage, false);
}

/* From an alarm, so that no job is freed under a caller that is working on it. */
static void tidy_soon(void)
{
    if (!alarm_is_set(&tidy_alarm))
        alarm_set(&tidy_alarm, TIDY_DELAY_MS, tidy);
}

bool registry_free_disk(void)
{
    LIST_EACH (struct job, job, &registry, node) {
        if (is_evictable(job) && job->journal.store) {
            tidy_soon();
            return true;
        }
    }
    return false;
}

static void on_expiry(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, expiry_alarm);
    if (is_evictable(job))
        registry_discard(job);
}

void registry_retire(struct job *job)
{
    if (job->removal_wanted) {
        registry_discard(job);
        return;
    }
    if (!job->journal.store && !alarm_is_set(&job->expiry_alarm))
        alarm_set(&job->expiry_alarm, UNRECORDED_KEPT_MS, on_expiry);
    if (list_is_empty(&job->readers))
        journal_shrink(&job->journal); /* short jobs can end faster than idle ones are trimmed */
    if (is_evictable(job))
        tidy_soon();
}

/* ---- Stopping ---- */

void registry_stop_all(void)
{
    LIST_EACH (struct job, job, &registry, node) {
        if (!job_is_over(job)) {
            lifecycle_stop(job, job->spec.grace_ms);
            job_update(job);
        }
    }
}

bool registry_is_settled(void)
{
    LIST_EACH (struct job, job, &registry, node)
        if (!job_is_over(job) || (job->journal.store && !store_is_settled(job->journal.store)))
            return false;
    return true;
}
