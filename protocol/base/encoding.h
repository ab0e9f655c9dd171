/* Bytes as text and back: UTF-8, hex and base64. Callers own every buffer. */
#ifndef PROTOCOL_BASE_ENCODING_H
#define PROTOCOL_BASE_ENCODING_H

#include "protocol/base/buf.h"

#define UTF8_REPLACEMENT 0xFFFD

/* The length of the well-formed character that starts `data`, or 0 if none does. */
size_t utf8_char_len(const void *data, size_t len);
bool utf8_is_valid(const void *data, size_t len);
/* Writes one to four bytes, and returns how many. */
size_t utf8_encode(uint32_t code_point, char *out);

/* Makes text safe for a terminal, in place: each byte of a control code other than \n and \t, and
 * each that is not UTF-8, becomes '?'. */
void text_defuse(char *text, size_t len);
/* The same for what must stay on one line: \n and \t become spaces. */
void text_defuse_line(char *text);

/* 0 to 15, or -1. */
int hex_digit(char c);
/* Writes 2 * len lowercase digits and a NUL. */
void hex_encode(const void *data, size_t len, char *out);
/* True if `text` is exactly 2 * len digits. */
bool hex_decode(const char *text, void *out, size_t len);

bool base64_encode(struct buf *out, const void *data, size_t len);
/* `out` needs room for len * 3 / 4 bytes, and may be `text` itself. Padding is optional. */
bool base64_decode(const char *text, size_t len, void *out, size_t *out_len);

#endif
