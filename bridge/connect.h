/* `gangway-bridge connect`: joins this process's stdin and stdout to the running bridge, as a TCP
 * connection to its port would be. It is a process of its own, and owns its socket. */
#ifndef BRIDGE_CONNECT_H
#define BRIDGE_CONNECT_H

#include <stdbool.h>

/* Returns an exit code. If `is_framed`, stdout is as protocol/wire/envelope.h has it. */
int connect_stdio(const char *state_dir, bool is_framed);

#endif
