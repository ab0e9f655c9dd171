/* Taking over the durable jobs whose keepers have outlived their bridge. Start-up only: it blocks.
 * This module owns each orphan until it is adopted, and its job goes to the registry. */
#ifndef BRIDGE_JOBS_ADOPTION_H
#define BRIDGE_JOBS_ADOPTION_H

#include "bridge/jobs/job.h"

/* Finds the keepers, and hears what they hold. */
void adoption_begin(void);
/* The same for one. Takes the socket. */
void adoption_interview(int socket);
/* False if no keeper has that job, or it cannot go on and is being stopped. `checkpoint` is from
 * its summary. */
bool adopt_job(uint64_t started_us, const char *id, struct json checkpoint);
/* Adopts the jobs that had no folder yet. */
void adoption_end(void);

#endif
