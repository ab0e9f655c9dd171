/* Sandboxes on E2B, as a provider. e2b.c has the table, and says where their ports are. */
#ifndef HOST_SANDBOX_E2B_E2B_H
#define HOST_SANDBOX_E2B_E2B_H

#include "host/sandbox/handle.h"

extern const struct sandbox_kind e2b_kind;

#endif
