/* What each line from the editor means, and which session it is for. The caller owns the list of
 * sessions, to which this adds. */
#ifndef HOST_ACP_DISPATCH_H
#define HOST_ACP_DISPATCH_H

#include "host/acp/session.h"

/* Answers it at once, or leaves an order. It does not wait. False if memory ran out. */
bool acp_dispatch(struct acp_shared *shared, struct list *sessions, const char *line, size_t len);

#endif
