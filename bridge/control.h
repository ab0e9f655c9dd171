/* The socket in the state folder, through which `gangway-bridge authorize`, `status`, `stop` and
 * `connect` reach a running bridge. Whoever can open that folder is trusted. One JSON packet goes
 * each way. This module owns the socket and its connections. */
#ifndef BRIDGE_CONTROL_H
#define BRIDGE_CONTROL_H

#include "protocol/base/fault.h"

#define EXIT_NO_BRIDGE 3

/* Call it before any thread starts. */
bool control_bind(struct fault *fault);
bool control_start(struct fault *fault);

struct predecessor {
    bool has_left; /* false if none was running */
    int listener;  /* its socket, or -1 */
    uint16_t port;
};

/* If a bridge runs on that state folder, takes its port, its folder and this socket. Should we end
 * before control_relieve_predecessor(), its guardian starts it again. */
bool control_replace(const char *state_dir, struct predecessor *old, struct fault *fault);
void control_relieve_predecessor(void);

/* Sends `op` to the bridge of that state folder, prints the outcome, and returns an exit code.
 * `hash` and `scope` are for "authorize". */
int control_call(const char *state_dir, const char *op, const char *hash, const char *scope);
/* The same for a new connection to it, which `link` is then our end of. */
int control_connect(const char *state_dir, int *link);

#endif
