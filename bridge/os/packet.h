/* Packet sockets between the bridge's own processes, and descriptors sent along with a packet.
 * Callers own every descriptor. */
#ifndef BRIDGE_OS_PACKET_H
#define BRIDGE_OS_PACKET_H

#include <sys/types.h>

#include "protocol/base/base.h"

#define PACKET_FDS_MAX 16

/* A folder's path may be too long for a socket's address, so these two enter it for a moment: there
 * must be no thread that uses the working directory. Listening replaces an earlier socket. */
int packet_listen(int folder, const char *name);
/* Whatever it then receives is waited for at most that long. */
int packet_connect(int folder, const char *name, unsigned patience_s);
/* 0 if it is not known. */
pid_t packet_peer(int socket);

bool packet_send(int socket, const void *data, size_t len, const int *fds, size_t count);
/* Returns as recv() does. Of the `count` places, those for which nothing came are set to -1. */
ssize_t packet_receive(int socket, void *out, size_t size, int *fds, size_t count);

#endif
