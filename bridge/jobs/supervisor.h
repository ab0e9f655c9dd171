/* Putting a job together, and keeping its parts in step: it is what job_update() calls. No part
 * knows of it. A job that has started belongs to the registry. */
#ifndef BRIDGE_JOBS_SUPERVISOR_H
#define BRIDGE_JOBS_SUPERVISOR_H

#include "bridge/jobs/job.h"

/* Takes the spec, unless it returns NULL for want of memory. */
struct job *supervisor_new_job(const struct spec *spec);
/* Takes the spec, and journals the request. NULL if memory is short. Start or discard the job
 * before the loop goes on. */
struct job *supervisor_create_job(struct spec *spec, struct json args);
/* Where a recorded job lies on disk. */
bool supervisor_put_folder(struct buf *dir, const struct job *job);
/* Hands it to the registry, and starts the program. */
void supervisor_start_job(struct job *job);

#endif
