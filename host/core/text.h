/* Owned strings, and checks on what they hold. */
#ifndef HOST_CORE_TEXT_H
#define HOST_CORE_TEXT_H

#include "protocol/base/buf.h"

#define TEXT_DIGITS "0123456789"
#define TEXT_LOWER  "abcdefghijklmnopqrstuvwxyz"
#define TEXT_ALNUM  TEXT_DIGITS TEXT_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Each replaces `*field`. If memory is short it returns false and leaves the old text. */
bool text_set(char **field, const char *text_or_null);
bool text_printf(char **field, const char *format, ...) PRINTF_LIKE(2, 3);

const char *text_or(const char *text, const char *fallback);
bool text_starts(const char *text, const char *prefix);
/* These are false for NULL and for "". A word is printable ASCII without spaces. */
bool text_is_made_of(const char *text, const char *allowed);
bool text_is_word(const char *text);

/* The length of the terminal's colour or cursor sequence that starts `text`, or 0. */
size_t text_sequence_len(const char *text, size_t len);
/* Appends `text`, less those sequences and carriage returns. */
void text_add_plain(struct buf *out, const char *text, size_t len);

#endif
