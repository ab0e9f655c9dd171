/* Starting a job's program, in the keeper: its session, user, directory and environment. */
#ifndef BRIDGE_JOBS_PROCESS_LAUNCH_H
#define BRIDGE_JOBS_PROCESS_LAUNCH_H

#include <sys/types.h>

#include "protocol/base/base.h"

#define GRACE_DEFAULT_MS (5 * SECOND_MS)

enum launch_step { LAUNCH_PREPARE, LAUNCH_USER, LAUNCH_DIRECTORY, LAUNCH_EXECUTE };

struct launch {
    pid_t pid; /* 0 if it failed, at `step`, with the errno value `error` */
    enum launch_step step;
    int error;
    uint64_t grace_ms;
};

/* `spec_fd` holds a spawn request that the bridge has checked. The program gets our 0 to 2. */
struct launch launch_program(int spec_fd, uint64_t open_files_limit);

#endif
