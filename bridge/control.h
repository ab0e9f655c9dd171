/* The socket in the state folder, through which `gangway-bridge authorize`, `status` and `stop`
 * reach a running bridge. Whoever can open that folder is trusted. One JSON packet goes each way.
 * This module owns the socket and its connections. */
#ifndef BRIDGE_CONTROL_H
#define BRIDGE_CONTROL_H

#include "protocol/base/fault.h"

#define EXIT_NO_BRIDGE 3

/* Call it before any thread starts. */
bool control_bind(struct fault *fault);
bool control_start(struct fault *fault);

/* If a bridge runs on that state folder, has it hand over its port and end. Then `listener` is its
 * socket, and otherwise -1. */
bool control_replace(const char *state_dir, int *listener, uint16_t *port, struct fault *fault);

/* Sends `op` to the bridge of that state folder, prints the outcome, and returns an exit code.
 * `hash` and `scope` are for "authorize". */
int control_call(const char *state_dir, const char *op, const char *hash, const char *scope);

#endif
