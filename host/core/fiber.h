/* Blocking code that has to keep a caller's timeout. It gets a stack of its own, and stands still
 * in its waits until it is run again. That stack is a thread's, but the two never run at once, and
 * the loop and the log stay on the caller's. The caller owns a fiber. */
#ifndef HOST_CORE_FIBER_H
#define HOST_CORE_FIBER_H

#include "host/core/loop.h"

struct fiber;
typedef gw_code fiber_fn(void *arg, gw_error *error);

gw_code fiber_new(gw_loop *loop, fiber_fn *work, void *arg, struct fiber **fiber, gw_error *error);
/* Once the work has ended, this gives its result, frees the fiber and sets it to NULL. After
 * GW_AGAIN or a cancel it can be run on. */
gw_code fiber_run(struct fiber **fiber, uint64_t deadline, gw_error *error);
/* When it has to be run again though nothing happens, for a caller that does not wait in it. */
uint64_t fiber_deadline(const struct fiber *fiber);
/* Has each wait return GW_ERR_CANCELLED until the work has ended. Takes a NULL fiber. */
void fiber_abandon(struct fiber **fiber);

#endif
