/* The wire as lines of the log, at GW_LOG_TRACE. Content is shown only by its length, and secrets
 * are masked. A client owns its trace, which is NULL below that level; every function takes NULL.
 */
#ifndef HOST_LINK_TRACE_H
#define HOST_LINK_TRACE_H

#include "host/core/loop.h"
#include "protocol/wire/mux.h"

struct trace;

enum trace_way { TRACE_SENT, TRACE_RECEIVED };

struct trace *trace_new(gw_loop *loop);
void trace_free(struct trace *trace);

/* A new connection. Each line of `headers` ends in CRLF, and its value counts as a secret. */
void trace_dial(struct trace *trace, const char *address, const char *headers);
void trace_frame(struct trace *trace, enum trace_way way, const struct frame *frame);

#endif
