/* Reading the head of an HTTP request that a sandbox has sent to a relay. It is hostile input, so
 * nothing passes that is not on a list. No I/O; a request points into the text it was read from. */
#ifndef HOST_AGENT_RELAY_REQUEST_H
#define HOST_AGENT_RELAY_REQUEST_H

#include "host/agent/drivers/model.h"
#include "protocol/base/base.h"

#define RELAY_HEAD_MAX    (32 * KIB)
#define RELAY_BODY_MAX    (64 * MIB)
#define RELAY_HEADERS_MAX 64

struct relay_request {
    const char *method;
    bool is_post;
    const char *target; /* the path below the base, and the query */
    const char *key;    /* that the caller gave, or "" */
    size_t body_len;
    const char *headers[RELAY_HEADERS_MAX + 1]; /* the lines to pass on; ends in NULL */
    bool expects_continue;
};

/* An HTTP status and a sentence; a status of 0 is no objection. */
struct objection {
    int status;
    const char *reason;
};

/* `head` runs through its blank line, and is cut up in place. */
struct objection relay_request_read(struct relay_request *request, const struct relay_api *api,
                                    char *head, size_t len);

/* The value of a header that was passed, or NULL. */
const char *relay_request_header(const struct relay_request *request, const char *name);

/* Whether a header's line has one of these names. A name that ends in '-' is a prefix. */
bool header_is_among(const char *line, const char *const *names);

#endif
