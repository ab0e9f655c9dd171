/* Requests that are answered with a job's description once the job has come far enough. The job
 * owns its waiters. */
#ifndef BRIDGE_JOBS_WAITERS_H
#define BRIDGE_JOBS_WAITERS_H

#include "bridge/jobs/job.h"

enum job_wait {
    UNTIL_STARTED,
    UNTIL_ENDED,
    UNTIL_STUCK, /* ended, or blocked with no reader to change that */
    UNTIL_GONE,
    UNTIL_REMOVED
};

/* Call job_update() after it. */
bool waiters_add(struct job *job, const struct rpc *rpc, enum job_wait until, struct fault *fault);
void waiters_update(struct job *job);
/* The job is being freed. */
void waiters_dismiss(struct job *job);

#endif
