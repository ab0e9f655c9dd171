#include "protocol/base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){.max = buf->max};
}

void buf_clear(struct buf *buf)
{
    buf_truncate(buf, 0);
    buf->failed = false;
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_drop_front(struct buf *buf, size_t len)
{
    size_t left = excess(buf->len, len);
    if (left > 0)
        memmove(buf->data, buf->data + len, left);
    buf_truncate(buf, left);
}

static bool make_room(struct buf *buf, size_t len)
{
    size_t max = buf->max ? min_u64(buf->max, SIZE_MAX / 2) : BUF_MAX_DEFAULT;
    if (len > excess(max, buf->len))
        return false;
    size_t needed = buf->len + len + 1;
    if (needed <= buf->capacity)
        return true;

    size_t capacity = min_u64(max_u64(max_u64(needed, 2 * buf->capacity), 128), max + 1);
    char *data = realloc(buf->data, capacity);
    if (!data)
        return false;
    data[buf->len] = '\0';
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

char *buf_reserve(struct buf *buf, size_t len)
{
    if (!buf->failed && make_room(buf, len))
        return buf->data + buf->len;
    buf->failed = true;
    return NULL;
}

void buf_commit(struct buf *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

bool buf_add(struct buf *buf, const void *data, size_t len)
{
    char *room = buf_reserve(buf, len);
    if (!room)
        return false;
    if (len > 0)
        memcpy(room, data, len);
    buf_commit(buf, len);
    return true;
}

bool buf_add_text(struct buf *buf, const char *text)
{
    return buf_add(buf, text, strlen(text));
}

bool buf_add_char(struct buf *buf, char c)
{
    return buf_add(buf, &c, 1);
}

bool buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list copy;
    va_copy(copy, args);
    int len = vsnprintf(NULL, 0, format, copy);
    va_end(copy);

    char *room = buf_reserve(buf, len < 0 ? SIZE_MAX : (size_t)len);
    if (!room)
        return false;
    (void)vsnprintf(room, (size_t)len + 1, format, args);
    buf_commit(buf, (size_t)len);
    return true;
}

bool buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool added = buf_vprintf(buf, format, args);
    va_end(args);
    return added;
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *data = NULL;
    if (buf_reserve(buf, 0)) {
        data = buf->data;
        buf->data = NULL;
    }
    buf_free(buf);
    return data;
}
