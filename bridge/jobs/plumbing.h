/* Making a run's stdio: real pipes, on which /dev/stdout and its kin open, or a terminal. */
#ifndef BRIDGE_JOBS_PLUMBING_H
#define BRIDGE_JOBS_PLUMBING_H

#include "bridge/jobs/job.h"

/* Gives our ends to the job's input and output, and the program's ends to the caller, who passes
 * them to plumbing_release() whatever the result. */
bool plumbing_connect(struct job *job, int stdio[3]);
void plumbing_release(int stdio[3]);

/* Gives the terminal the size in the job's spec. */
bool plumbing_resize(const struct job *job);

#endif
