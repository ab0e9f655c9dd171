/* Local sandboxes: the embedded bridge on this machine's loopback. Its executable, its state and
 * by default its working directory lie in the sandbox's saved folder, and go when that does. */
#ifndef HOST_SANDBOX_LOCAL_LOCAL_H
#define HOST_SANDBOX_LOCAL_LOCAL_H

#include "host/sandbox/handle.h"

extern const struct sandbox_kind local_kind;

#endif
