/* A job as JSON: in replies, and in the summary that lies beside a recorded journal. */
#ifndef BRIDGE_JOBS_DESCRIPTION_H
#define BRIDGE_JOBS_DESCRIPTION_H

#include "bridge/jobs/job.h"

/* Writes members, without braces. */
void job_describe(struct buf *out, struct job *job);
/* Does nothing unless the job is recorded. */
void job_save_summary(struct job *job);

#endif
