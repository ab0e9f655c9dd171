/* Making the event loop. libuv aborts if it cannot get a thread, or memory for its table of
 * descriptors, so it is given all that it will need of both at the start. Start-up only. */
#ifndef BRIDGE_OS_LOOP_H
#define BRIDGE_OS_LOOP_H

#include "protocol/base/fault.h"

/* The bridge's own limit on open files, if the hard limit allows it. */
#define OPEN_FILES_MAX 16384

/* Sets bridge.loop. */
bool loop_create(struct fault *fault);
/* Starts the threads behind uv_queue_work(), or else says why not and exits. */
void loop_start_workers(void);

#endif
