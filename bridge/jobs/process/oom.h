/* Dealings with the kernel's out-of-memory killer. These block, and are for the keeper. */
#ifndef BRIDGE_JOBS_PROCESS_OOM_H
#define BRIDGE_JOBS_PROCESS_OOM_H

#include <sys/types.h>

#include "protocol/base.h"

/* Makes this process and its descendants likelier victims than the bridge, if /proc is there. */
void oom_prefer_this_process(void);

/* True only if the kernel's log says that it killed `pid` after `since_us` on the monotonic clock.
 * A counter would not do: it cannot tell whose death it counted. */
bool oom_killed(pid_t pid, uint64_t since_us);
/* The same question of one line of /dev/kmsg. */
bool oom_line_names(const char *line, pid_t pid, uint64_t since_us);

#endif
