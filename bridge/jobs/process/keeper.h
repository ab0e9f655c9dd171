/* The keeper: this binary, executed again for each run of a job, to own its process tree. It is a
 * subreaper, so no descendant can leave it, and it is off the data path.
 *
 * It starts with the job's stdio on 0 to 2, a packet socket to the bridge on 3, and the spawn
 * request as JSON in a file on 4. When the socket closes, it stops the tree, unless the run is
 * durable. Then it holds copies of the bridge's descriptors for the job, and waits for the next
 * bridge on a socket in the state folder. It stays, even after its tree, until it is released. */
#ifndef BRIDGE_JOBS_PROCESS_KEEPER_H
#define BRIDGE_JOBS_PROCESS_KEEPER_H

#include "bridge/jobs/process/keepers.h"

_Noreturn void keeper_main(char *const argv[KEEPER_ARGC]);

#endif
