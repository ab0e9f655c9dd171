/* The inspector's HTTP server, on loopback. It runs on the caller's thread, together with the
 * library's loop. The caller owns it, and the subject must outlive it. */
#ifndef HOST_INSPECTOR_SERVER_H
#define HOST_INSPECTOR_SERVER_H

#include "host/inspector/subject.h"

struct inspector;

/* A `port` of 0 picks a free one. */
gw_code inspector_start(gw_loop *loop, struct subject *subject, uint16_t port,
                        struct inspector **out, gw_error *error);
void inspector_stop(struct inspector *inspector);

/* Waits until there is work for the server or the loop, or a signal comes, and does the work. */
gw_code inspector_step(struct inspector *inspector, gw_error *error);

/* Appends the address to open. It changes each time that it has been used. */
void inspector_put_address(const struct inspector *inspector, struct buf *out);

#endif
