#include "bridge/jobs/waiters.h"

#include <stdlib.h>

#include "bridge/clients/clients.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/reader.h"

#define WAITERS_MAX 8192 /* on all jobs together */

struct waiter {
    struct list node, in_all;
    struct rpc rpc;
    enum job_wait until;
};

static struct list all_waiters = {&all_waiters, &all_waiters};
static size_t waiter_count;

static void drop(struct waiter *waiter)
{
    list_remove(&waiter->node);
    list_remove(&waiter->in_all);
    waiter_count--;
    free(waiter);
}

/* Each `wait` that was interrupted leaves a waiter, and a job may run for months. */
static void drop_if_abandoned(struct waiter *waiter)
{
    if (!client_find(waiter->rpc.client))
        drop(waiter);
}

static bool check_room(const struct rpc *rpc, struct fault *fault)
{
    size_t limit = scope_limit(rpc->scope, WAITERS_MAX);
    if (waiter_count >= limit)
        LIST_EACH (struct waiter, waiter, &all_waiters, in_all)
            drop_if_abandoned(waiter);
    return waiter_count < limit ||
           fault_set(fault, FAULT_LIMIT, "%zu requests already wait for jobs to end", limit);
}

/* Starting and stopping take only so long, and are never refused for those who merely wait. */
bool waiters_add(struct job *job, const struct rpc *rpc, enum job_wait until, struct fault *fault)
{
    LIST_EACH (struct waiter, earlier, &job->waiters, node)
        drop_if_abandoned(earlier);
    if ((until == UNTIL_ENDED || until == UNTIL_STUCK) && !check_room(rpc, fault))
        return false;
    struct waiter *waiter = malloc(sizeof *waiter);
    if (!waiter)
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge is out of memory");
    *waiter = (struct waiter){.rpc = *rpc, .until = until};
    list_append(&job->waiters, &waiter->node);
    list_append(&all_waiters, &waiter->in_all);
    waiter_count++;
    return true;
}

static void answer(struct job *job, struct waiter *waiter)
{
    struct buf members = {0};
    job_describe(&members, job);
    reply(&waiter->rpc, &members);
    drop(waiter);
}

static bool is_stuck(struct job *job)
{
    const struct store *store = job->journal.store;
    return (!reader_is_connected(job->consumer) || (store && store->error)) && !job->result &&
           journal_blockage(&job->journal);
}

/* Whoever hears that a job has ended can rely on the disk having it, if the disk can. */
static bool has_reached(struct job *job, enum job_wait until)
{
    bool has_ended = job->result && (!job->journal.store || store_is_settled(job->journal.store));
    switch (until) {
    case UNTIL_STARTED:
        return job->run.pid != 0 || job->restarts > 0 || has_ended;
    case UNTIL_ENDED:
        return has_ended;
    case UNTIL_STUCK:
        return has_ended || is_stuck(job);
    case UNTIL_GONE:
        return has_ended && !job->run.is_live;
    case UNTIL_REMOVED:
        break;
    }
    return false;
}

void waiters_update(struct job *job)
{
    LIST_EACH (struct waiter, waiter, &job->waiters, node)
        if (has_reached(job, waiter->until))
            answer(job, waiter);
}

void waiters_dismiss(struct job *job)
{
    LIST_EACH (struct waiter, waiter, &job->waiters, node)
        answer(job, waiter);
}
