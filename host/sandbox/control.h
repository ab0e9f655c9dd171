/* What only some providers can do: pause, live longer, obey a policy, measure and take snapshots.
 * Owns nothing. */
#ifndef HOST_SANDBOX_CONTROL_H
#define HOST_SANDBOX_CONTROL_H

#include "host/sandbox/handle.h"

/* How to keep secrets out of a snapshot: two scripts for /bin/sh, which run as the sandbox's user.
 *
 * `survey` runs in the sandbox, and changes nothing. It prints nothing if all may be saved, and
 * else one or more lines of NAME=value. Then the snapshot has no memory, and its disk is a copy in
 * which `scrub` has run, with those variables. */
struct cleaning {
    const char *survey, *scrub;
};

/* With no `cleaning`, it saves everything. */
gw_code sandbox_snapshot(gw_sandbox *sandbox, const char *name, const struct cleaning *cleaning,
                         const char **id, gw_error *error);

#endif
