/* The HTTP and WebSocket server, on libwebsockets: it admits callers with a token, and carries
 * frames between their sockets and their clients. This module owns the connections. */
#ifndef BRIDGE_NET_SERVER_H
#define BRIDGE_NET_SERVER_H

#include "protocol/base/fault.h"

bool server_start(struct fault *fault);
/* Takes over a socket that has just been accepted. */
void server_adopt(int fd);

#endif
