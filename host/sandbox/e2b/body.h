/* The body of a create request: our options, and the caller's own JSON around them. Owns nothing.
 */
#ifndef HOST_SANDBOX_E2B_BODY_H
#define HOST_SANDBOX_E2B_BODY_H

#include "host/sandbox/e2b/state.h"

/* Writes the create request, and notes in `saved` what it asks for. */
gw_code e2b_write_body(gw_sandbox *sandbox, const gw_sandbox_options *options, struct buf *body,
                       gw_error *error);

#endif
