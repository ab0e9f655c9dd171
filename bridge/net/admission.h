/* The HTTP side of the server: who may upgrade, and the short answers that the rest get.
 * It keeps nothing. */
#ifndef BRIDGE_NET_ADMISSION_H
#define BRIDGE_NET_ADMISSION_H

#include <libwebsockets.h>

#include "bridge/clients/token.h"
#include "protocol/wire/wire.h"

struct ticket {
    const struct token *token;
    char client_id[WIRE_ID_LEN + 1];
};

/* Checks a request to upgrade. If it fails, the caller has been told why: close the connection. */
bool admit(struct lws *wsi, struct ticket *ticket);
/* Answers a request that is no upgrade. Close the connection afterwards. */
void answer_plain_request(struct lws *wsi);

#endif
