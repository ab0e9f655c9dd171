/* One run of a job's program, as the bridge sees it: a keeper, and the facts that it reports.
 * The job embeds the run, which owns the control socket. This module reaps all our children. */
#ifndef BRIDGE_JOBS_PROCESS_RUN_H
#define BRIDGE_JOBS_PROCESS_RUN_H

#include <sys/types.h>

#include "bridge/jobs/process/launch.h"
#include "bridge/jobs/process/oom.h"
#include "bridge/os/poller.h"
#include "protocol/base/fault.h"

enum run_outcome { RUN_PENDING, RUN_EXITED, RUN_NOT_STARTED, RUN_LOST };

struct run {
    pid_t keeper, pid; /* `pid` is 0 until the program has started */
    bool is_live;      /* some process of the tree may remain */
    enum run_outcome outcome;
    int status; /* a wait status, or if it did not start an errno value */
    enum launch_step failed_step;
    enum oom_evidence out_of_memory;
    bool has_survivors; /* that could not be killed */

    /* private */
    struct list node;
    struct poller control;
    int sweeps;
    void (*changed)(struct run *run);
};

/* Makes the bridge a subreaper. Call once. */
bool runs_start(struct fault *fault);

/* Starts a keeper; the caller keeps `stdio` and `spec_fd`. The run must stay where it is until it
 * is no longer live. */
bool run_start(struct run *run, const int stdio[3], int spec_fd, void (*changed)(struct run *run));
/* False if the keeper is not listening. */
bool run_signal(struct run *run, int number);
void run_stop(struct run *run, uint64_t grace_ms);

#endif
