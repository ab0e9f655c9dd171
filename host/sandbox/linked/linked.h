/* Linked sandboxes: a name for a bridge that someone else runs. */
#ifndef HOST_SANDBOX_LINKED_LINKED_H
#define HOST_SANDBOX_LINKED_LINKED_H

#include "host/sandbox/handle.h"

extern const struct sandbox_kind linked_kind;

#endif
