/* How a job ended, as the JSON of its exit record. Owns nothing. */
#ifndef BRIDGE_JOBS_RESULT_H
#define BRIDGE_JOBS_RESULT_H

#include "bridge/jobs/job.h"

/* After this many quick failures in a row, a job is not restarted again. */
#define CRASH_LOOP_RUNS 5

/* Of the job's latest run. Its sentence is also left in `message`, which starts empty. */
void result_put(struct buf *out, struct buf *message, const struct job *job);
/* Of a job that was running when its bridge died. */
void result_put_bridge_lost(struct buf *out);

#endif
