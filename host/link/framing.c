#include "host/link/framing.h"

#include <string.h>

enum { OP_CONTINUE = 0, OP_TEXT = 1, OP_BINARY = 2, OP_CLOSE = 8, OP_PING = 9, OP_PONG = 10 };
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0F, MASKED = 0x80, LEN_16 = 126, LEN_64 = 127 };

static size_t header_size(const struct frame_parser *parser)
{
    if (parser->header_len < 2)
        return 2;
    int code = parser->header[1] & ~MASKED;
    return code == LEN_64 ? 10 : code == LEN_16 ? 4 : 2;
}

static bool begin_payload(struct frame_parser *parser)
{
    const uint8_t *header = parser->header;
    int opcode = header[0] & OPCODE;
    if (header[0] & RESERVED || header[1] & MASKED)
        return false;
    parser->left = header[1] == LEN_64   ? load_u64(header + 2)
                   : header[1] == LEN_16 ? (uint64_t)header[2] << 8 | header[3]
                                         : header[1];
    parser->in_payload = true;
    parser->control_len = 0;
    if (opcode >= OP_CLOSE)
        return opcode <= OP_PONG && header[0] & FINAL && parser->left <= CONTROL_FRAME_MAX;
    if (opcode > OP_BINARY || parser->in_message != (opcode == OP_CONTINUE))
        return false;
    if (!parser->in_message)
        parser->message_is_text = opcode == OP_TEXT;
    parser->in_message = true;
    return true;
}

static enum parsed take_payload(struct frame_parser *parser, struct span *input,
                                struct frame *frame)
{
    int opcode = parser->header[0] & OPCODE;
    *frame = (struct frame){.data = input->data, .len = min_u64(input->len, parser->left)};
    input->data += frame->len;
    input->len -= frame->len;
    parser->left -= frame->len;
    if (parser->left == 0) {
        parser->in_payload = false;
        parser->header_len = 0;
    }
    frame->last = parser->left == 0 && parser->header[0] & FINAL;

    if (opcode < OP_CLOSE) {
        frame->kind = parser->message_is_text ? FRAME_TEXT : FRAME_BINARY;
        parser->in_message = !frame->last;
        return frame->len > 0 || frame->last ? PARSED_FRAME : PARSED_NOTHING;
    }
    memcpy(parser->control + parser->control_len, frame->data, frame->len);
    parser->control_len += frame->len;
    frame->kind = opcode == OP_PING ? FRAME_PING : FRAME_PONG;
    frame->data = parser->control;
    frame->len = parser->control_len;
    return !frame->last ? PARSED_NOTHING : opcode == OP_CLOSE ? PARSED_CLOSE : PARSED_FRAME;
}

enum parsed frame_parse(struct frame_parser *parser, struct span *input, struct frame *frame)
{
    while (input->len > 0) {
        if (!parser->in_payload) {
            parser->header[parser->header_len++] = *input->data++;
            input->len--;
            if (parser->header_len < header_size(parser))
                continue;
            if (!begin_payload(parser))
                return PARSED_VIOLATION;
        }
        enum parsed parsed = take_payload(parser, input, frame);
        if (parsed != PARSED_NOTHING)
            return parsed;
    }
    return PARSED_NOTHING;
}

/* Front to back, so `out` may lie before `in` and overlap it. */
static void copy_masked(uint8_t *out, const uint8_t *in, size_t len, uint32_t mask)
{
    typedef uint32_t block __attribute__((vector_size(16)));
    size_t at = 0;
#pragma GCC unroll 4
    for (; len - at >= sizeof(block); at += sizeof(block)) {
        block words;
        memcpy(&words, in + at, sizeof words);
        words ^= mask;
        memcpy(out + at, &words, sizeof words);
    }
    for (; at < len; at++)
        out[at] = in[at] ^ ((const uint8_t *)&mask)[at % sizeof mask];
}

size_t frame_encode(uint8_t *out, const struct frame *frame, uint32_t mask)
{
    static const uint8_t opcodes[] = {[FRAME_TEXT] = OP_TEXT,
                                      [FRAME_BINARY] = OP_BINARY,
                                      [FRAME_PING] = OP_PING,
                                      [FRAME_PONG] = OP_PONG};
    size_t at = 2;
    out[0] = (frame->last ? FINAL : 0) | (frame->first ? opcodes[frame->kind] : OP_CONTINUE);
    if (frame->len > UINT16_MAX) {
        out[1] = MASKED | LEN_64;
        store_u64(out + at, frame->len);
        at += 8;
    } else if (frame->len >= LEN_16) {
        out[1] = MASKED | LEN_16;
        out[at++] = (uint8_t)(frame->len >> 8);
        out[at++] = (uint8_t)frame->len;
    } else {
        out[1] = MASKED | (uint8_t)frame->len;
    }
    memcpy(out + at, &mask, sizeof mask);
    at += sizeof mask;
    copy_masked(out + at, frame->data, frame->len, mask);
    return at + frame->len;
}
