#include "protocol/disk/channel.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/crc32c.h"

#define OUT_SIZE       (PIECE_HEADER_LEN + PIECE_MAX)
#define IN_SIZE        (2 * OUT_SIZE) /* so that a partial piece seldom has to move */
#define COMPRESSED_MAX (OUT_SIZE + COMPRESSION_MARGIN) /* of payload */

/* A header is the kind in one byte, the length in three, and the CRC. A compressed piece has in
 * place of that the size of the pieces within it, which have their own. */
enum { AT_CRC = 4, AT_SIZE = 4, KIND_SHIFT = 24, LEN_MASK = (1 << KIND_SHIFT) - 1 };

void channel_free(struct channel *channel)
{
    free(channel->in.data);
    free(channel->expanded.data);
    free(channel->out);
    free(channel->compressed);
    compressor_free(&channel->compressor);
    expander_free(&channel->expander);
    channel->in = channel->expanded = (struct unread){0};
    channel->out = channel->compressed = NULL;
    channel->out_len = 0;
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

/* ---- Reading ---- */

static bool malformed(struct channel *channel)
{
    return fault_set(&channel->fault, FAULT_CORRUPT, "a transfer holds a malformed piece");
}

/* Has `len` unread bytes lie side by side. A compressed piece holds only whole ones. */
static bool gather(struct channel *channel, struct unread *from, size_t len)
{
    if (from == &channel->expanded)
        return from->end - from->start >= len || malformed(channel);
    if (!allocate(channel, &from->data, IN_SIZE))
        return false;
    if (from->start == from->end || from->start + len > IN_SIZE) {
        from->end -= from->start;
        memmove(from->data, from->data + from->start, from->end);
        from->start = 0;
    }
    while (from->end - from->start < len) {
        size_t got = channel->ops->receive(channel, from->data + from->end, IN_SIZE - from->end);
        if (got == 0)
            return false;
        from->end += got;
    }
    return true;
}

static bool expand_next(struct channel *channel)
{
    struct unread *in = &channel->in, *expanded = &channel->expanded;
    size_t len = load_u32(in->data + in->start) & LEN_MASK;
    size_t size = load_u32(in->data + in->start + AT_SIZE);
    if (len > COMPRESSED_MAX || size == 0 || size > OUT_SIZE)
        return malformed(channel);
    if (!gather(channel, in, PIECE_HEADER_LEN + len) ||
        !allocate(channel, &expanded->data, OUT_SIZE + 1) ||
        !expand_run(&channel->expander, in->data + in->start + PIECE_HEADER_LEN, len,
                    expanded->data, size, &channel->fault))
        return false;
    in->start += PIECE_HEADER_LEN + len;
    expanded->start = 0;
    expanded->end = size;
    return true;
}

/* The buffer that the next plain piece is in, or NULL. */
static struct unread *find_next(struct channel *channel)
{
    struct unread *in = &channel->in, *expanded = &channel->expanded;
    if (expanded->start < expanded->end)
        return expanded;
    if (!gather(channel, in, PIECE_HEADER_LEN))
        return NULL;
    if (in->data[in->start] != PIECE_COMPRESSED)
        return in;
    return expand_next(channel) ? expanded : NULL;
}

bool channel_read(struct channel *channel, enum piece_kind expected, struct piece *piece)
{
    struct unread *from = find_next(channel);
    if (!from || !gather(channel, from, PIECE_HEADER_LEN))
        return false;
    uint32_t word = load_u32(from->data + from->start);
    uint32_t kind = word >> KIND_SHIFT;
    size_t len = word & LEN_MASK;
    if (len > PIECE_MAX || (kind != expected && kind != PIECE_END))
        return malformed(channel);
    if (!gather(channel, from, PIECE_HEADER_LEN + len))
        return false;

    const uint8_t *header = from->data + from->start;
    channel->in_crc = crc_through(channel->in_crc, header, len);
    if (channel->in_crc != load_u32(header + AT_CRC))
        return fault_set(&channel->fault, FAULT_CORRUPT,
                         "a transfer was damaged on its way (wrong checksum); try it again");
    from->start += PIECE_HEADER_LEN + len;
    channel->data_bytes += kind == PIECE_DATA ? len : 0;
    *piece = (struct piece){(enum piece_kind)kind, header + PIECE_HEADER_LEN, len};
    return true;
}

/* ---- Writing ---- */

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

static bool send_compressed(struct channel *channel, int level, size_t size)
{
    if (!allocate(channel, &channel->compressed, PIECE_HEADER_LEN + COMPRESSED_MAX))
        return false;
    uint8_t *header = channel->compressed;
    size_t len = compress_run(&channel->compressor, level, channel->out, size,
                              header + PIECE_HEADER_LEN, &channel->fault);
    store_u32(header, (uint32_t)PIECE_COMPRESSED << KIND_SHIFT | (uint32_t)len);
    store_u32(header + AT_SIZE, (uint32_t)size);
    return len > 0 && channel->ops->send(channel, header, PIECE_HEADER_LEN + len);
}

bool channel_flush(struct channel *channel)
{
    size_t len = channel->out_len;
    channel->out_len = 0;
    int level = channel->choose_level ? channel->choose_level(channel) : LEVEL_NONE;
    if (level != LEVEL_NONE && is_worth_compressing(channel->out, len))
        return send_compressed(channel, level, len);
    return len == 0 || channel->ops->send(channel, channel->out, len);
}
