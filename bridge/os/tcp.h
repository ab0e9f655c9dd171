/* Non-blocking TCP sockets, for numeric addresses. Each function returns the socket, which the
 * caller owns, or -1: with EAFNOSUPPORT if `host` is no such address. */
#ifndef BRIDGE_OS_TCP_H
#define BRIDGE_OS_TCP_H

#include <stdint.h>

/* A *port of 0 is replaced by the one that was picked. */
int tcp_listening_socket(const char *host, uint16_t *port);
/* The socket turns writable once the outcome is in SO_ERROR. */
int tcp_dialling_socket(const char *host, uint16_t port);

#endif
