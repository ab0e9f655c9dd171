/* A growable run of bytes with a cap and a sticky error: append freely, then check `failed` once.
 * A zeroed buf is empty and ready. It owns `data`, and keeps a NUL after the last byte. */
#ifndef PROTOCOL_BASE_BUF_H
#define PROTOCOL_BASE_BUF_H

#include <stdarg.h>

#include "protocol/base/base.h"

#define BUF_MAX_DEFAULT (512 * MIB)

struct buf {
    char *data;
    size_t len, capacity;
    size_t max;  /* the most that `len` may reach; 0 means BUF_MAX_DEFAULT */
    bool failed; /* an append passed `max` or ran out of memory, and later ones do nothing */
};

void buf_free(struct buf *buf);
/* Empties the buf and clears its error, but keeps the memory. */
void buf_clear(struct buf *buf);
void buf_truncate(struct buf *buf, size_t len);
void buf_drop_front(struct buf *buf, size_t len);

/* Each returns false once the buf has failed. */
bool buf_add(struct buf *buf, const void *data, size_t len);
bool buf_add_text(struct buf *buf, const char *text);
bool buf_add_char(struct buf *buf, char c);
bool buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
bool buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Room for `len` more bytes, or NULL. Fill some of it, then call buf_commit(). */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);

/* The content as a C string; never NULL. */
const char *buf_text(const struct buf *buf);
/* Hands the content to the caller to free(), and leaves the buf empty. NULL if it had failed. */
char *buf_take(struct buf *buf);

#endif
