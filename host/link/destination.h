/* From a bridge's URL to the transport that reaches it. The caller owns the destination. */
#ifndef HOST_LINK_DESTINATION_H
#define HOST_LINK_DESTINATION_H

#include "host/link/transport.h"

/* Replaces a zeroed or earlier destination, or leaves it as it was. The upgrade names `client_id`.
 */
gw_code destination_set(struct destination *destination, const char *url, const char *client_id,
                        gw_error *error);
void destination_free(struct destination *destination);

#endif
