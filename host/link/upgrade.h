/* The HTTP exchange that opens a WebSocket, as text. No I/O; callers own every buffer. */
#ifndef HOST_LINK_UPGRADE_H
#define HOST_LINK_UPGRADE_H

#include "protocol/base/buf.h"

#define UPGRADE_NONCE_LEN  16
#define UPGRADE_ANSWER_MAX (16 * KIB)

/* `url` is http:// or https:// with a path. Each line of `headers` ends in CRLF. */
void upgrade_put_request(struct buf *out, const char *url, const char *headers,
                         const uint8_t nonce[UPGRADE_NONCE_LEN]);

struct upgrade_answer {
    int status;      /* 0 if it is not HTTP */
    size_t head_len; /* frames or the body follow */
    bool is_accepted;
};

/* False until the head has all come. `text` has a NUL after it. */
bool upgrade_read_head(const char *text, const uint8_t nonce[UPGRADE_NONCE_LEN],
                       struct upgrade_answer *answer);
/* Gives as much of a refusal's body as has come, and returns true if that is all of it. */
bool upgrade_read_body(const char *text, const struct upgrade_answer *answer, struct buf *body);

#endif
