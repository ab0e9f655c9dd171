#include "protocol/base/ring.h"

#include <stdlib.h>
#include <string.h>

void ring_free(struct ring *ring)
{
    if (!ring->is_lent)
        free(ring->data);
    *ring = (struct ring){.start = ring->end, .end = ring->end};
}

static bool move_to_new_memory(struct ring *ring, size_t capacity)
{
    struct ring moved = {
        .data = malloc(capacity), .capacity = capacity, .start = ring->start, .end = ring->end};
    if (!moved.data)
        return false;
    ring_get(ring, ring->start, moved.data, ring_len(ring));
    ring_free(ring);
    *ring = moved;
    return true;
}

void ring_shrink(struct ring *ring)
{
    size_t len = ring_len(ring);
    if (len == 0)
        ring_free(ring);
    else if (len < ring->capacity - ring->capacity / 4)
        move_to_new_memory(ring, len);
}

bool ring_reserve(struct ring *ring, size_t len)
{
    size_t held = ring_len(ring);
    if (len <= ring->capacity - held)
        return true;
    if (len > SIZE_MAX / 2 - held)
        return false;

    /* A busy ring touches every page that it has, so it grows by a quarter and not by double. */
    size_t capacity = max_u64(held + len, ring->capacity + ring->capacity / 4);
    if (ring->is_lent)
        return move_to_new_memory(ring, capacity);
    uint8_t *data = realloc(ring->data, capacity);
    if (!data)
        return false;
    if (ring->head + held > ring->capacity) {
        size_t before_wrap = ring->capacity - ring->head;
        memmove(data + capacity - before_wrap, data + ring->head, before_wrap);
        ring->head = capacity - before_wrap;
    }
    ring->data = data;
    ring->capacity = capacity;
    return true;
}

bool ring_add(struct ring *ring, const void *data, size_t len)
{
    if (!ring_reserve(ring, len))
        return false;
    ring_put(ring, ring->end, data, len);
    ring->end += len;
    return true;
}

static size_t position_of(const struct ring *ring, uint64_t offset)
{
    size_t position = ring->head + (size_t)(offset - ring->start);
    return position < ring->capacity ? position : position - ring->capacity;
}

void ring_drop(struct ring *ring, uint64_t offset)
{
    if (offset <= ring->start)
        return;
    /* An emptied ring starts over at the front, where the cache is warm. */
    ring->head = offset < ring->end ? position_of(ring, offset) : 0;
    ring->start = min_u64(offset, ring->end);
}

void ring_spans(const struct ring *ring, uint64_t offset, size_t len, struct span spans[2])
{
    size_t position = position_of(ring, offset);
    size_t first = min_u64(len, ring->capacity - position);
    spans[0] = (struct span){position > 0 ? ring->data + position : ring->data, first};
    spans[1] = (struct span){ring->data, len - first};
}

void ring_put(struct ring *ring, uint64_t offset, const void *data, size_t len)
{
    if (len == 0)
        return;
    struct span spans[2];
    ring_spans(ring, offset, len, spans);
    memcpy(spans[0].data, data, spans[0].len);
    memcpy(spans[1].data, (const uint8_t *)data + spans[0].len, spans[1].len);
}

size_t ring_get(const struct ring *ring, uint64_t offset, void *out, size_t len)
{
    len = min_u64(len, excess(ring->end, offset));
    if (len == 0 || offset < ring->start)
        return 0;
    struct span spans[2];
    ring_spans(ring, offset, len, spans);
    memcpy(out, spans[0].data, spans[0].len);
    memcpy((uint8_t *)out + spans[0].len, spans[1].data, spans[1].len);
    return len;
}

void *ring_lend(struct ring *ring)
{
    ring->is_lent = true;
    return ring->data;
}

void ring_take_back(struct ring *ring, void *loan)
{
    if (!ring->is_lent)
        free(loan);
    ring->is_lent = false;
}
