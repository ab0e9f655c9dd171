/* The processes that come to the bridge when their keeper is killed. Finding them takes no new
 * descriptor and no memory, since a shortage of those may be why the keeper died. This module owns
 * an open /proc. */
#ifndef BRIDGE_JOBS_PROCESS_ORPHANS_H
#define BRIDGE_JOBS_PROCESS_ORPHANS_H

#include <sys/types.h>

#include "protocol/base/base.h"

/* Call once, before the first keeper starts. */
void orphans_prepare(void);
/* For a fork, which has no children. */
void orphans_forget(void);
/* Kills our children, but for keepers and those that we inherited. Their own children then come to
 * us, so call it again for as long as it returns true. Without /proc it always does. */
bool orphans_kill(bool (*is_keeper)(pid_t pid));

#endif
