/* From a bridge's URL or route to the transport that reaches it. The caller owns both structs. */
#ifndef HOST_LINK_DESTINATION_H
#define HOST_LINK_DESTINATION_H

#include "host/link/transport.h"

#define ROUTE_OR_URL "a bridge is reached by a URL or by a command, and not by both"

/* Replaces a zeroed or earlier destination, or leaves it as it was. `url` counts unless the route
 * has a command. The upgrade names `client_id`. */
gw_code destination_set(struct destination *destination, const char *url, const struct route *route,
                        const char *client_id, gw_error *error);
void destination_free(struct destination *destination);

/* For a `command` as gw_client_options has it. */
gw_code route_set(struct route *route, const char *command, gw_error *error);
void route_free(struct route *route);

#endif
