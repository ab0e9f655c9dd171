#include "protocol/disk/channel.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/crc32c.h"

#define OUT_SIZE (PIECE_HEADER_LEN + PIECE_MAX)
#define IN_SIZE  (2 * OUT_SIZE) /* so that a partial piece seldom has to move */

/* A header is the kind in one byte, the length in three, and the CRC. */
enum { AT_CRC = 4, KIND_SHIFT = 24, LEN_MASK = (1 << KIND_SHIFT) - 1 };

void channel_free(struct channel *channel)
{
    free(channel->in);
    free(channel->out);
    channel->in = channel->out = NULL;
    channel->in_start = channel->in_end = channel->out_len = 0;
}

static bool allocate(struct channel *channel, uint8_t **buffer, size_t size)
{
    if (!*buffer)
        *buffer = malloc(size);
    return *buffer || fault_set(&channel->fault, FAULT_NO_MEMORY, "no memory for a transfer");
}

static uint32_t crc_through(uint32_t crc, const uint8_t *header, size_t len)
{
    return crc32c(crc32c(crc, header, AT_CRC), header + PIECE_HEADER_LEN, len);
}

/* Has `len` unread bytes lie side by side in the buffer. */
static bool gather(struct channel *channel, size_t len)
{
    if (!allocate(channel, &channel->in, IN_SIZE))
        return false;
    if (channel->in_start == channel->in_end || channel->in_start + len > IN_SIZE) {
        channel->in_end -= channel->in_start;
        memmove(channel->in, channel->in + channel->in_start, channel->in_end);
        channel->in_start = 0;
    }
    while (channel->in_end - channel->in_start < len) {
        size_t got = channel->ops->receive(channel, channel->in + channel->in_end,
                                           IN_SIZE - channel->in_end);
        if (got == 0)
            return false;
        channel->in_end += got;
    }
    return true;
}

bool channel_read(struct channel *channel, enum piece_kind expected, struct piece *piece)
{
    if (!gather(channel, PIECE_HEADER_LEN))
        return false;
    uint32_t word = load_u32(channel->in + channel->in_start);
    uint32_t kind = word >> KIND_SHIFT;
    size_t len = word & LEN_MASK;
    if (len > PIECE_MAX || (kind != expected && kind != PIECE_END))
        return fault_set(&channel->fault, FAULT_CORRUPT, "a transfer holds a malformed piece");
    if (!gather(channel, PIECE_HEADER_LEN + len))
        return false;

    const uint8_t *header = channel->in + channel->in_start;
    channel->in_crc = crc_through(channel->in_crc, header, len);
    if (channel->in_crc != load_u32(header + AT_CRC))
        return fault_set(&channel->fault, FAULT_CORRUPT,
                         "a transfer was damaged on its way (wrong checksum); try it again");
    channel->in_start += PIECE_HEADER_LEN + len;
    channel->data_bytes += kind == PIECE_DATA ? len : 0;
    *piece = (struct piece){(enum piece_kind)kind, header + PIECE_HEADER_LEN, len};
    return true;
}

uint8_t *channel_reserve(struct channel *channel, size_t wanted, size_t *room)
{
    if (!allocate(channel, &channel->out, OUT_SIZE))
        return NULL;
    if (channel->out_len + PIECE_HEADER_LEN + wanted > OUT_SIZE && !channel_flush(channel))
        return NULL;
    if (room)
        *room = PIECE_MAX - channel->out_len;
    return channel->out + channel->out_len + PIECE_HEADER_LEN;
}

void channel_commit(struct channel *channel, enum piece_kind kind, size_t len)
{
    uint8_t *header = channel->out + channel->out_len;
    store_u32(header, (uint32_t)kind << KIND_SHIFT | (uint32_t)len);
    channel->out_crc = crc_through(channel->out_crc, header, len);
    store_u32(header + AT_CRC, channel->out_crc);
    channel->out_len += PIECE_HEADER_LEN + len;
    channel->data_bytes += kind == PIECE_DATA ? len : 0;
}

bool channel_write_data(struct channel *channel, const void *data, size_t len)
{
    for (size_t at = 0, room; at < len; at += room) {
        uint8_t *out = channel_reserve(channel, 1, &room);
        if (!out)
            return false;
        room = min_u64(room, len - at);
        memcpy(out, (const uint8_t *)data + at, room);
        channel_commit(channel, PIECE_DATA, room);
    }
    return true;
}

bool channel_write_end(struct channel *channel)
{
    if (!channel_reserve(channel, 0, NULL))
        return false;
    channel_commit(channel, PIECE_END, 0);
    return true;
}

bool channel_flush(struct channel *channel)
{
    size_t len = channel->out_len;
    channel->out_len = 0;
    return len == 0 || channel->ops->send(channel, channel->out, len);
}
