/* What `gangway-bridge connect --framed` prints. Its stdout is shared with banners and shell
 * profiles, before it starts and after it dies. So it begins with a line of its own, and then puts
 * the bridge's bytes in envelopes, which a stray byte inside spoils. Callers own all memory. */
#ifndef PROTOCOL_WIRE_ENVELOPE_H
#define PROTOCOL_WIRE_ENVELOPE_H

#include "protocol/base/ring.h"

#define CONNECT_JOINED "gangway-bridge: joined\n"
#define CONNECT_ABSENT "gangway-bridge: absent\n"

/* A head, the content, and the head again. A head is a mark, the length and its complement. */
#define ENVELOPE_HEAD_LEN ((size_t)8)
/* Nothing in one can be read until all of it has come, so it is no larger than a packet of ssh. */
#define ENVELOPE_MAX         (32 * KIB)
#define ENVELOPE_CONTENT_MAX (ENVELOPE_MAX - 2 * ENVELOPE_HEAD_LEN)

/* Wraps the `len` bytes at `envelope + ENVELOPE_HEAD_LEN`, and returns the whole length. */
size_t envelope_seal(uint8_t *envelope, size_t len);

enum envelope_state { ENVELOPE_WHOLE, ENVELOPE_PARTIAL, ENVELOPE_SPOILED };

/* Takes stray text off the front of `input`, and then an envelope if a whole one is there. */
enum envelope_state envelope_open(struct span *input, struct span *content);

#endif
