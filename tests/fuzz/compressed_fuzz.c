/* Compression in a transfer. The input is first the payload of a compressed piece, after two bytes
 * that state its size. Then it is content, which is sent several times at levels that it chooses.
 */
#include "protocol/disk/channel.h"
#include "tests/fuzz/fuzz.h"

#define RUNS    4
#define RUN_MIN (5 * KIB) /* what is much shorter goes as it is */

static struct buf wire;
static struct input unread;
static uint64_t cuts;
static uint8_t levels;

static bool keep(struct channel *channel, const void *data, size_t len)
{
    (void)channel;
    return buf_add(&wire, data, len);
}

static size_t give(struct channel *channel, void *out, size_t size)
{
    (void)channel;
    struct input offered = unread;
    struct input piece = take(&unread, min_u64(size, take_some(&offered, &cuts).len));
    memcpy(out, piece.data, piece.len);
    return piece.len;
}

static int choose_level(struct channel *channel)
{
    static const int choices[] = {LEVEL_FAST, LEVEL_FAST, LEVEL_THOROUGH, LEVEL_NONE};
    (void)channel;
    levels = (uint8_t)(levels << 2 | levels >> 6);
    return choices[levels % COUNT_OF(choices)];
}

static const struct channel_ops ops = {.receive = give, .send = keep};

static void check_expansion(struct input input)
{
    uint32_t size = take_u8(&input);
    size = size << 8 | take_u8(&input);
    uint8_t header[PIECE_HEADER_LEN];
    store_u32(header, (uint32_t)PIECE_COMPRESSED << 24 | (uint32_t)input.len);
    store_u32(header + 4, size);
    REQUIRE(buf_add(&wire, header, sizeof header) && buf_add(&wire, input.data, input.len));

    struct channel channel = {.ops = &ops};
    size_t expanded = 0;
    unread = (struct input){(const uint8_t *)wire.data, wire.len};
    for (struct piece piece; channel_read(&channel, PIECE_DATA, &piece);)
        expanded += PIECE_HEADER_LEN + piece.len;
    REQUIRE(expanded <= size && (expanded == size || fault_is(&channel.fault, FAULT_CORRUPT)));
    channel_free(&channel);
    buf_free(&wire);
}

static void check_round_trip(struct input input)
{
    struct buf run = {0};
    while (run.len < RUN_MIN)
        REQUIRE(buf_add(&run, input.data, input.len));
    struct channel channel = {.ops = &ops, .choose_level = choose_level};
    levels = *input.data;
    for (int i = 0; i < RUNS; i++)
        REQUIRE(channel_write_data(&channel, run.data, run.len) && channel_flush(&channel));

    unread = (struct input){(const uint8_t *)wire.data, wire.len};
    for (int i = 0; i < RUNS; i++) {
        struct piece piece;
        REQUIRE(channel_read(&channel, PIECE_DATA, &piece));
        REQUIRE(same_bytes(piece.data, piece.len, run.data, run.len));
    }
    REQUIRE(unread.len == 0);
    channel_free(&channel);
    buf_free(&wire);
    buf_free(&run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct input input = {data, min_u64(len, PIECE_MAX)};
    cuts = len;
    check_expansion(input);
    if (len > 0)
        check_round_trip(input);
    return 0;
}
