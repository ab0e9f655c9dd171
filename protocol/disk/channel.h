/* What the stream of a file operation carries: a run of pieces, each with a CRC-32C of the stream
 * up to its end, so that nothing is used before it is checked. Several may travel compressed, as
 * one. docs/internals/protocol-files.md has the layout.
 *
 * This directory holds the disk work that both ends do. It is plain blocking code: the bridge runs
 * it on a thread, and the host between turns of its loop. Each supplies its own channel_ops.
 * A channel is zeroed but for `ops`, and owns its buffers. */
#ifndef PROTOCOL_DISK_CHANNEL_H
#define PROTOCOL_DISK_CHANNEL_H

#include "protocol/disk/compression.h"

#define PIECE_HEADER_LEN 8
#define PIECE_MAX        (128 * KIB) /* of payload */

/* A receiver starts with these, for a file and for a tree, to spare the round trips of growth. */
#define FIRST_WINDOW (1 * MIB)
#define BURST_WINDOW (4 * MIB)

enum piece_kind { PIECE_DATA = 1, PIECE_ENTRY = 2, PIECE_END = 3, PIECE_COMPRESSED = 4 };

struct piece {
    enum piece_kind kind;
    const uint8_t *data; /* holds until the next piece is read */
    size_t len;
};

struct channel;

/* One that fails sets the channel's fault. */
struct channel_ops {
    /* Waits for bytes, and returns how many. After 0 with no fault, reading may be tried again. */
    size_t (*receive)(struct channel *channel, void *out, size_t size);
    bool (*send)(struct channel *channel, const void *data, size_t len);
    /* Called often during long work that moves no bytes. False to give that work up. */
    bool (*pulse)(struct channel *channel);
};

struct channel {
    const struct channel_ops *ops;
    /* Optional. The disk is full: true if something has made way. */
    bool (*make_room)(struct channel *channel);
    /* Optional, and only for a peer that can expand: how hard to compress what is sent next. */
    int (*choose_level)(struct channel *channel);
    struct fault fault;  /* of the channel, or of the work that uses it */
    uint64_t data_bytes; /* the payload of all data pieces so far, in either direction */

    /* private */
    struct unread {
        uint8_t *data;
        size_t start, end;
    } in, expanded;
    uint8_t *out, *compressed;
    size_t out_len;
    uint32_t in_crc, out_crc;
    struct compressor compressor;
    struct expander expander;
};

void channel_free(struct channel *channel);

/* The next piece, which must be of kind `expected` or an end. */
bool channel_read(struct channel *channel, enum piece_kind expected, struct piece *piece);

/* Room for a payload of at least `wanted` bytes and at most *room, or NULL. Fill some of it, then
 * call channel_commit(). Pieces gather in a buffer until it is full or flushed. */
uint8_t *channel_reserve(struct channel *channel, size_t wanted, size_t *room);
void channel_commit(struct channel *channel, enum piece_kind kind, size_t len);
bool channel_write_data(struct channel *channel, const void *data, size_t len);
bool channel_write_end(struct channel *channel);
bool channel_flush(struct channel *channel);

#endif
