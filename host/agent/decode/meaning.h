/* Reading a CLI's messages by a table of what each type means, and the reports that every protocol
 * has a use for. Owns nothing. */
#ifndef HOST_AGENT_DECODE_MEANING_H
#define HOST_AGENT_DECODE_MEANING_H

#include "host/agent/decode/conversation.h"

/* A row of a driver's table, which says what each type of message means. With neither `read` nor
 * `warning` it is routine: another message tells the same, or it has no bearing on the work. */
struct meaning {
    const char *type;
    bool (*read)(struct conversation *talk, struct json message);
    const char *warning, *member; /* the kind of warning that it is, and where its text is */
};

/* False if the table lacks the type, or its reader does not understand the message. */
bool read_by_table(struct conversation *talk, const struct meaning *table, size_t count,
                   const char *type, struct json message);
/* `why` may be NULL. */
void warn_of_mcp_server(struct conversation *talk, const char *name, const char *why);
/* Has the request answered with an error, so that the CLI does not wait for ever. */
void refuse_request(struct conversation *talk, struct json wire_id, const char *type);

bool starts_with(const char *text, const char *prefix);
/* 0 unless the value is an HTTP status. */
int http_status(struct json value);

#endif
