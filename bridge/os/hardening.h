/* What makes the bridge's process harder to read or to subvert. Start-up only. */
#ifndef BRIDGE_OS_HARDENING_H
#define BRIDGE_OS_HARDENING_H

#include "protocol/base/base.h"

/* Fails with errno set. */
bool harden_process(void);

#endif
