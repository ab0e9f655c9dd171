/* The inspector's HTTP server, on loopback. It runs on the caller's thread, together with the
 * library's loop. The caller owns it, and the subject must outlive it. */
#ifndef HOST_INSPECTOR_SERVER_H
#define HOST_INSPECTOR_SERVER_H

#include "host/inspector/subject.h"

struct server;

/* A `port` of 0 picks a free one. */
gw_code server_start(gw_loop *loop, struct subject *subject, uint16_t port, struct server **out,
                     gw_error *error);
void server_stop(struct server *server);

/* Waits until there is work for the server or the loop, or a signal comes, and does the work. */
gw_code server_step(struct server *server, gw_error *error);

/* Appends the address to open. It changes each time that it has been used. */
void server_put_address(const struct server *server, struct buf *out);

#endif
