#include "protocol/base/saved_text.h"

#include <iconv.h>
#include <string.h>

#define DOS_END_OF_FILE '\x1A'

/* What `>` writes in Windows PowerShell. */
static bool add_utf16(struct buf *out, const char *bytes, size_t len)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t unread = len - len % 2, room = 2 * len;
    char *from = (char *)bytes, *to = buf_reserve(out, room);
    bool converted = to && iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    if (converted)
        buf_commit(out, 2 * len - room);
    iconv_close(converter);
    return converted;
}

/* Turns CRLF and a lone CR into LF. */
static void unify_lines(struct buf *text)
{
    size_t len = 0;
    for (size_t i = 0; i < text->len; i++) {
        char c = text->data[i];
        if (c != '\r' || (text->data[i + 1] != '\n' && text->data[i + 1] != '\r'))
            text->data[len++] = (char)(c == '\r' ? '\n' : c);
    }
    buf_truncate(text, len > 0 && text->data[len - 1] == DOS_END_OF_FILE ? len - 1 : len);
}

bool saved_text_decode(struct buf *out, const char *bytes, size_t len)
{
    bool is_utf16 =
        len >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
    if (!(is_utf16 ? add_utf16(out, bytes, len) : buf_add(out, bytes, len)))
        return false;
    if (strncmp(buf_text(out), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        buf_drop_front(out, strlen(BYTE_ORDER_MARK));
    unify_lines(out);
    return strlen(buf_text(out)) == out->len;
}
