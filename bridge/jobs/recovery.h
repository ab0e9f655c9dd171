/* Taking over the recorded jobs that an earlier bridge left in the state folder. Start-up only:
 * it blocks. The jobs go to the registry. */
#ifndef BRIDGE_JOBS_RECOVERY_H
#define BRIDGE_JOBS_RECOVERY_H

#include "protocol/base/fault.h"

/* A job that was still running goes on if its keeper has waited, and is otherwise lost. What is
 * damaged becomes a gap. A folder from a later release, or one that cannot be read, is logged and
 * left as it is. */
bool recover_jobs(struct fault *fault);

#endif
