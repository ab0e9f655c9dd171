/* The listening TCP socket. We hold it ourselves, and not libwebsockets, so that a taken port is
 * reported exactly and a shortage of descriptors only pauses accepting. This module owns it. */
#ifndef BRIDGE_NET_LISTENER_H
#define BRIDGE_NET_LISTENER_H

#include "protocol/base/fault.h"

/* `address` is numeric, or NULL for all. A *port of 0 is replaced by the one that was picked. */
bool listener_bind(const char *address, uint16_t *port, struct fault *fault);
/* Takes the socket of the bridge that this one replaces. */
void listener_inherit(int fd);
/* Accepts no more, and lends the socket: callers wait there for the next bridge. */
int listener_pause(void);
/* From now on each new socket is handed to `accepted`, which owns it. */
bool listener_start(void (*accepted)(int fd), struct fault *fault);

#endif
