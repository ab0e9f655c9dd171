/* Going into the background, and saying that the bridge is ready. Start-up only. */
#ifndef BRIDGE_OS_DAEMON_H
#define BRIDGE_OS_DAEMON_H

#include "protocol/base/fault.h"

/* Forks. The parent exits once the child is ready, or with its failure; only the child returns. */
bool daemon_begin(struct fault *fault);
/* Prints the ready line. A daemon then lets go of its caller's descriptors, logs to a file in the
 * state folder, and releases the parent. */
bool daemon_announce(struct fault *fault);
/* For the guardian, once its first bridge has announced itself: it lets go in the same way, and its
 * later bridges announce nothing. */
void daemon_follow(void);

#endif
