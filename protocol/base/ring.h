/* A queue of bytes addressed by their offset in an endless stream: it holds [start, end).
 * A zeroed ring is empty and ready. It owns its memory, and grows as far as it is asked to, so the
 * caller sets the bound. Growing moves the bytes: keep offsets, not pointers. */
#ifndef PROTOCOL_BASE_RING_H
#define PROTOCOL_BASE_RING_H

#include "protocol/base/base.h"

struct ring {
    uint8_t *data;
    size_t capacity;
    size_t head; /* where `start` lies in `data` */
    uint64_t start, end;
    bool is_lent; /* `data` is on loan: the ring may leave it, but not move or free it */
};

struct span {
    uint8_t *data;
    size_t len;
};

static inline size_t ring_len(const struct ring *ring)
{
    return (size_t)(ring->end - ring->start);
}

/* Drops everything and frees the memory; `end` stays. */
void ring_free(struct ring *ring);
/* Gives back the memory that the content does not need. */
void ring_shrink(struct ring *ring);

/* These two return false when out of memory. */
bool ring_reserve(struct ring *ring, size_t len);
bool ring_add(struct ring *ring, const void *data, size_t len);
/* Drops what lies before `offset`. */
void ring_drop(struct ring *ring, uint64_t offset);

/* Where [offset, offset + len) lies, in held or reserved space. The second span may be empty. */
void ring_spans(const struct ring *ring, uint64_t offset, size_t len, struct span spans[2]);
/* Writes into held or reserved space, without moving `end`. */
void ring_put(struct ring *ring, uint64_t offset, const void *data, size_t len);
/* Copies up to `len` held bytes from `offset`, and returns how many. */
size_t ring_get(const struct ring *ring, uint64_t offset, void *out, size_t len);

/* Keeps the spans of held bytes valid until they are dropped, for the sake of another thread, even
 * if the ring grows, shrinks or is freed. There is one loan at a time. To end it, pass what
 * ring_lend() returned to ring_take_back(), or to free() if the ring is gone. */
void *ring_lend(struct ring *ring);
void ring_take_back(struct ring *ring, void *loan);

#endif
