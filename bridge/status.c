#include "bridge/status.h"

#include <stdlib.h>
#include <unistd.h>

#include "bridge/clients/clients.h"
#include "bridge/guardian.h"
#include "bridge/jobs/registry.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"

#define STOP_CHECK_MS   10
#define FAREWELL_CHECKS 100 /* how long clients get to take their last records */
#define HANDOVER_CHECKS 10  /* the same, when the next bridge will serve most of them */

static struct buf stop_rpcs;
static struct alarm stop_alarm;

void bridge_put_status(struct buf *out)
{
    json_put_u64(out, "port", bridge.port);
    json_put_i64(out, "pid", getpid());
    json_put_text(out, "version", GW_VERSION);
    json_put_text(out, "instance", bridge.instance);
    json_put_u64(out, "live_jobs", registry_live_count());
}

static void await_clients(struct alarm *alarm)
{
    static int checks;
    int checks_max = bridge.ending == STOPPING ? FAREWELL_CHECKS : HANDOVER_CHECKS;
    if (clients_are_served() || ++checks > checks_max) {
        bridge_log("stopped");
        log_flush();
        exit(EXIT_SUCCESS);
    }
    alarm_set(alarm, STOP_CHECK_MS, await_clients);
}

static void answer_stop_rpcs(void)
{
    const struct rpc *rpcs = (const void *)stop_rpcs.data;
    for (size_t i = 0; i < stop_rpcs.len / sizeof *rpcs; i++)
        reply(&rpcs[i], NULL);
    buf_free(&stop_rpcs);
}

static void await_jobs(struct alarm *alarm)
{
    if (!registry_is_settled()) {
        alarm_set(alarm, STOP_CHECK_MS, await_jobs);
        return;
    }
    registry_release_all();
    answer_stop_rpcs();
    await_clients(alarm);
}

void bridge_end(enum ending ending)
{
    if (ending > bridge.ending) {
        bridge.ending = ending;
        guardian_report();
        bridge_log(ending == STOPPING ? "stopping" : "handing over to another bridge");
        registry_stop_all();
    }
    alarm_set(&stop_alarm, 0, await_jobs);
}

static void stop(const struct rpc *rpc, struct json args)
{
    (void)args;
    stop_rpcs.failed = false;
    if (buf_add(&stop_rpcs, rpc, sizeof *rpc))
        bridge_end(STOPPING);
    else
        reply_error(rpc, FAULT_NO_MEMORY, "the bridge is out of memory");
}

static void status(const struct rpc *rpc, struct json args)
{
    (void)args;
    struct buf members = {0};
    bridge_put_status(&members);
    reply(rpc, &members);
}

static void fetch_log(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    uint64_t from = 0;
    if (!arg_u64(args, "from", UINT64_MAX, &from, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct buf members = {0};
    log_put(&members, from);
    reply(rpc, &members);
}

const struct op bridge_ops[] = {
    {"bridge.status", SCOPE_RESTRICTED | SCOPE_OBSERVER, status},
    {"bridge.stop", 0, stop},
    {"bridge.log", 0, fetch_log},
    {0},
};
