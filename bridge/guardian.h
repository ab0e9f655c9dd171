/* The guardian: the process that was started. It holds what must outlive a crash (the port, the
 * control socket, the state folder's lock and the tokens), forks the bridge, and forks another when
 * that one is killed. It passes TERM on, and ends when a bridge ends in good order; after a
 * hand-over, only once the successor listens. */
#ifndef BRIDGE_GUARDIAN_H
#define BRIDGE_GUARDIAN_H

#include "protocol/base/fault.h"

/* Returns in each bridge, with bridge.ending as the one before left it and the signals that end it
 * blocked. With `is_tied`, the bridge is killed if the guardian is. */
bool guardian_begin(bool is_tied, struct fault *fault);

/* The bridge listens, and this is its bridge.ending. */
void guardian_report(void);
/* The guardian keeps this connection open until it has let go of the port and the folder. */
void guardian_hold(int fd);

#endif
