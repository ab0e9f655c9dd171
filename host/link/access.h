/* What a client's token allows, as the bridge's hello tells it. Owns nothing. */
#ifndef HOST_LINK_ACCESS_H
#define HOST_LINK_ACCESS_H

#include "host/link/client.h"

/* 0 if it names none. */
gw_scope scope_of_json(struct json name);
/* Waits for the link, and fails as the operation would if this client may not use it. */
gw_code client_require(gw_client *client, const char *op, gw_error *error);

#endif
