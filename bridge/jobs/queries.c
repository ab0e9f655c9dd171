#include "bridge/jobs/queries.h"

#include <stdlib.h>

#include "bridge/jobs/description.h"
#include "bridge/jobs/process/listing.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"

#define PAGE_BYTES  (512 * KIB)
#define QUERIES_MAX 32

struct query {
    struct list node;
    uv_work_t work;
    struct rpc rpc;
    struct buf members;
    pid_t keeper, program;
    struct stdio_names stdio;
};

/* One runs at a time, so that they leave the worker threads to the journals. */
static struct list queries = {&queries, &queries};
static size_t query_count;

static void list_processes(uv_work_t *work)
{
    struct query *query = CONTAINER_OF(work, struct query, work);
    struct process_table table = {0};
    if (query->keeper)
        process_table_read(&table);
    process_table_keep_descendants(&table, query->keeper);
    json_put_u64(&query->members, "time_us", wall_clock_us());
    listing_put(&query->members, "processes", &table, query->program, &query->stdio);
    process_table_free(&table);
}

static void on_listed(uv_work_t *work, int status);

static void run_first_query(void)
{
    struct query *query = LIST_HEAD_ITEM(struct query, &queries, node);
    if (query && uv_queue_work(bridge.loop, &query->work, list_processes, on_listed) < 0)
        abort(); /* only for a NULL callback */
}

static void on_listed(uv_work_t *work, int status)
{
    (void)status;
    struct query *query = CONTAINER_OF(work, struct query, work);
    reply(&query->rpc, &query->members);
    list_remove(&query->node);
    query_count--;
    free(query);
    run_first_query();
}

static void name_stdio(const struct job *job, struct stdio_names *names)
{
    const struct poller *ends[] = {&job->input.pipe, &job->output.taps[0].poller,
                                   &job->output.taps[1].poller};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (poller_is_open(ends[i]))
            name_other_end(ends[i]->fd, names->of[i]);
}

static void query_processes(const struct rpc *rpc, struct job *job)
{
    struct fault fault;
    struct query *query =
        allocate_within(sizeof *query, query_count, scope_limit(rpc->scope, QUERIES_MAX),
                        "listings of processes under way", &fault);
    if (!query) {
        reply_fault(rpc, &fault);
        return;
    }
    query->rpc = *rpc;
    query->keeper = job->run.is_live ? job->run.keeper : 0;
    query->program = job->run.pid;
    name_stdio(job, &query->stdio);
    job_describe(&query->members, job);
    json_put_u64(&query->members, "recent", journal_recent(&job->journal));
    json_put_bool(&query->members, "consumer_connected", reader_is_connected(job->consumer));
    list_append(&queries, &query->node);
    if (++query_count == 1)
        run_first_query();
}

void get_job(const struct rpc *rpc, struct json args)
{
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    if (json_is_true(json_get(args, "processes"))) {
        query_processes(rpc, job);
        return;
    }
    struct buf members = {0};
    job_describe(&members, job);
    reply(rpc, &members);
}

void list_jobs(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    uint64_t first = 0, next = 0;
    if (!arg_u64(args, "page", UINT64_MAX, &first, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct buf members = {0};
    json_open_array(&members, "jobs");
    LIST_EACH (struct job, job, &registry, node) {
        if (members.len >= PAGE_BYTES) {
            next = job->serial;
            break;
        }
        if (job->serial >= first) {
            json_open_object(&members, NULL);
            job_describe(&members, job);
            json_close_object(&members);
        }
    }
    json_close_array(&members);
    if (next)
        json_put_u64(&members, "next_page", next);
    reply(rpc, &members);
}
