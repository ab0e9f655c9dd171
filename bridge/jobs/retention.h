/* What is kept of jobs, and what makes way when room is short. A job that is over loses its output
 * first, and is forgotten only when there are too many. The registry owns the jobs. */
#ifndef BRIDGE_JOBS_RETENTION_H
#define BRIDGE_JOBS_RETENTION_H

#include "bridge/jobs/job.h"

/* The job is over. It is freed at once if its removal was asked for, and otherwise kept a while. */
void retention_retire(struct job *job);

/* The journals' total is used up. True if others have made way, or soon will. */
bool retention_free_disk(void);
/* The disk itself is full: what nobody is waiting for goes. */
void retention_relieve_disk(void);

#endif
