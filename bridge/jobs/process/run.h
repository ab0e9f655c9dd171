/* One run of a job's program, as the bridge sees it: a keeper, and the facts that it reports.
 * The job embeds the run, which owns the control socket. This module reaps all our children. */
#ifndef BRIDGE_JOBS_PROCESS_RUN_H
#define BRIDGE_JOBS_PROCESS_RUN_H

#include <sys/types.h>

#include "bridge/jobs/process/keepers.h"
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
    bool is_durable;    /* its keeper would wait for the next bridge, and stays until released */

    /* private */
    struct list node;
    struct poller control;
    int sweeps;
    bool holds_stdin;
    bool is_out_of_reach; /* if its keeper died, its tree would come neither to us nor our guardian
                           */
    void (*changed)(struct run *run);
};

/* Makes the bridge a subreaper. Call once. */
bool runs_start(struct fault *fault);

/* Starts a keeper, which with `held` is durable. The caller keeps every descriptor. The run must
 * stay where it is until it is neither live nor durable. */
bool run_start(struct run *run, const int stdio[3], int spec_fd, const int *held,
               void (*changed)(struct run *run));

/* Hears out the keeper of an earlier bridge, and blocks meanwhile. The run is still a plain value,
 * and the caller owns `held`. */
bool run_interview(struct run *run, int socket, int held[HELD_COUNT]);
/* Goes on with such a run. Takes `socket` even if it fails. */
bool run_adopt(struct run *run, int socket, void (*changed)(struct run *run));
/* These two do nothing unless it is durable. Release only a run that is not live. */
void run_close_stdin(struct run *run);
void run_release(struct run *run);

/* False if the keeper is not listening. */
bool run_signal(struct run *run, int number);
void run_stop(struct run *run, uint64_t grace_ms);

#endif
