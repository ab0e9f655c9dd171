/* WebSocket frames (RFC 6455) as a client reads and writes them. No I/O and no allocation: a data
 * frame is passed on piece by piece as it arrives. A zeroed parser is ready. */
#ifndef HOST_LINK_FRAMING_H
#define HOST_LINK_FRAMING_H

#include "protocol/wire/mux.h"

#define FRAME_HEADER_MAX  14
#define CONTROL_FRAME_MAX 125

struct frame_parser {
    uint8_t header[FRAME_HEADER_MAX];
    size_t header_len;
    bool in_payload;
    uint64_t left;
    bool in_message, message_is_text;
    uint8_t control[CONTROL_FRAME_MAX];
    size_t control_len;
};

enum parsed { PARSED_NOTHING, PARSED_FRAME, PARSED_CLOSE, PARSED_VIOLATION };

/* Takes bytes from the front of `input` until it has something to report, or they run out.
 * `frame` points into the input or the parser; after PARSED_CLOSE it holds the close's payload. */
enum parsed frame_parse(struct frame_parser *parser, struct span *input, struct frame *frame);

/* Writes the masked frame to `out`, and returns its length. The payload may already lie in the
 * same buffer, at out + FRAME_HEADER_MAX. */
size_t frame_encode(uint8_t *out, const struct frame *frame, uint32_t mask);

#endif
