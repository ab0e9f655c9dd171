#include "host/debug/mask/cursor.h"

#include <string.h>

#include "protocol/base/crc32c.h"

#define BACKSLASHES_MAX 64

static const char *const delta_keys[] = {
    "\"text\":", "\"delta\":", "\"thinking\":", "\"partial_json\":"};

size_t count_backslashes(struct cursor text)
{
    size_t count = 0;
    while (count < BACKSLASHES_MAX && text.at + count < text.end && text.at[count] == '\\')
        count++;
    return count;
}

enum match take_bytes(struct cursor *text, const char *bytes, size_t len)
{
    size_t there = min_u64(len, (size_t)(text->end - text->at));
    if (memcmp(text->at, bytes, there) != 0)
        return DIFFERS;
    if (there < len)
        return UNDECIDED;
    text->at += len;
    return MATCHES;
}

/* ---- Deltas ---- */

enum match take_delta_opening(struct cursor *text)
{
    struct cursor rest = *text;
    enum match match = DIFFERS;
    for (size_t i = 0; i < COUNT_OF(delta_keys) && match == DIFFERS; i++)
        match = take_bytes(&rest, delta_keys[i], strlen(delta_keys[i]));
    if (match != MATCHES)
        return match;
    take_bytes(&rest, " ", 1);
    if ((match = take_bytes(&rest, "\"", 1)) == MATCHES)
        *text = rest;
    return match;
}

bool is_at_closing_quote(struct cursor text)
{
    size_t backslashes = count_backslashes(text);
    return backslashes % 2 == 0 && text.at + backslashes < text.end && text.at[backslashes] == '"';
}

enum match skip_to_sequel(struct cursor *text, sequel_fn *is_sequel, const void *wanted)
{
    bool sees_all = (size_t)(text->end - text->at) > SEQUEL_BYTES;
    const char *limit = sees_all ? text->at + SEQUEL_BYTES : text->end;
    struct cursor rest = *text;
    for (int deltas = 0; deltas < SEQUEL_DELTAS;) {
        if (rest.at >= limit || !(rest.at = memchr(rest.at, '"', (size_t)(limit - rest.at))))
            return sees_all ? DIFFERS : UNDECIDED;
        enum match match = take_delta_opening(&rest);
        if (match == MATCHES) {
            deltas++;
            match = is_sequel(rest, wanted);
        } else {
            rest.at++;
        }
        if (match == MATCHES)
            *text = rest;
        if (match != DIFFERS)
            return match;
    }
    return DIFFERS;
}

uint32_t envelope_before(const char *start, const char *value)
{
    const char *from = value;
    while (from > start && from[-1] != '\n' && value - from < LOOK_BACK_MAX)
        from--;
    return crc32c(0, from, (size_t)(value - from));
}
