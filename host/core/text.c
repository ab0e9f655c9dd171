#include "host/core/text.h"

#include <stdlib.h>
#include <string.h>

static PRINTF_LIKE(1, 0) char *formatted(const char *format, va_list args)
{
    struct buf text = {0};
    buf_vprintf(&text, format, args);
    return buf_take(&text);
}

bool text_set(char **field, const char *text_or_null)
{
    char *copy = text_or_null ? strdup(text_or_null) : NULL;
    if (text_or_null && !copy)
        return false;
    free(*field);
    *field = copy;
    return true;
}

bool text_printf(char **field, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = formatted(format, args);
    va_end(args);
    if (!text)
        return false;
    free(*field);
    *field = text;
    return true;
}

const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_is_made_of(const char *text, const char *allowed)
{
    return text && *text && text[strspn(text, allowed)] == '\0';
}

bool text_is_word(const char *text)
{
    if (!text || !*text)
        return false;
    while (*text > ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

size_t text_sequence_len(const char *text, size_t len)
{
    if (len < 2 || memcmp(text, "\033[", 2) != 0)
        return 0;
    size_t at = 2;
    while (at < len && text[at] >= ' ' && text[at] < '@')
        at++;
    return min_u64(at + 1, len);
}

void text_add_plain(struct buf *out, const char *text, size_t len)
{
    for (size_t at = 0, skipped; at < len; at += skipped ? skipped : 1)
        if (!(skipped = text_sequence_len(text + at, len - at)) && text[at] != '\r')
            buf_add_char(out, text[at]);
}
