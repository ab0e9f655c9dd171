/* A job's way through its phases, from the first run to the exit record. It owns the
 * job's phase and timeout alarms and its tracker. */
#ifndef BRIDGE_JOBS_LIFECYCLE_H
#define BRIDGE_JOBS_LIFECYCLE_H

#include "bridge/jobs/job.h"

void lifecycle_begin(struct job *job);
/* Goes on from the phase of a savepoint, with a run that was interviewed. Takes its socket, and
 * its baseline if that is of use. */
bool lifecycle_resume(struct job *job, uint64_t phase, int socket, int *baseline);
/* Moves on through every phase whose work is done. */
void lifecycle_advance(struct job *job);
/* Notes the wish. Call job_update() after it. */
void lifecycle_stop(struct job *job, uint64_t grace_ms);
void lifecycle_free(struct job *job);

#endif
