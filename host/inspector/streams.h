/* Feeds as HTTP responses that last as long as their jobs. A response owns its stream, and the
 * stream its feed. The caller owns the head of their list. */
#ifndef HOST_INSPECTOR_STREAMS_H
#define HOST_INSPECTOR_STREAMS_H

#include <microhttpd.h>

#include "host/inspector/feed.h"
#include "protocol/base/list.h"

/* A browser opens six connections to a host, and the pages need some for their questions. */
#define STREAMS_MAX 4

/* A response that is listed in `streams` until it ends. GW_ERR_LIMIT past STREAMS_MAX. */
gw_code stream_respond(struct list *streams, struct MHD_Connection *connection,
                       const struct subject *subject, const char *job,
                       struct MHD_Response **response, gw_error *error);

/* Whether any of them still reads from the subject. */
bool streams_read(struct list *streams, const struct subject *subject);

/* Wakes each sleeping stream that has news, or whose reader has left. True if one was woken. Call
 * it after the loop has run, and at the latest after FEED_SILENCE_MS. */
bool streams_wake(struct list *streams);
/* The daemon may not be stopped while a stream sleeps. */
void streams_end(struct list *streams);

#endif
