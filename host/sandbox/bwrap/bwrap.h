/* Sandboxes on this machine, behind bubblewrap's walls. All that one keeps lies in its saved
 * folder, and goes when that does. bridge/box.h has the way in. */
#ifndef HOST_SANDBOX_BWRAP_BWRAP_H
#define HOST_SANDBOX_BWRAP_BWRAP_H

#include "host/sandbox/handle.h"

extern const struct sandbox_kind bwrap_kind;

#endif
