/* An agent's calls of tools, as ACP describes them. Each function writes members of an object that
 * the caller has opened. Owns nothing. */
#ifndef HOST_ACP_CALLS_H
#define HOST_ACP_CALLS_H

#include <gangway.h>

#include "host/acp/paths.h"

/* Of a call, or of a request to approve one. */
void put_call(struct buf *out, const gw_event *call, struct path_map outward);
void put_call_result(struct buf *out, const gw_event *result, struct path_map outward);
/* The member "content", as a block of text. */
void put_text_content(struct buf *out, const struct buf *text);

#endif
