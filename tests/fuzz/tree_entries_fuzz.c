/* The list of names in a transfer. The input is read once as the stream itself, and once as the
 * payload of a piece with a true checksum, which arrives in arbitrary parts. An entry that is taken
 * must stay inside its tree, and must come back the same when it is written and read again. */
#include "protocol/base/sha256.h"
#include "protocol/disk/entry.h"
#include "tests/fuzz/fuzz.h"

/* A channel that receives what it has sent. Its buffers are large, so it serves every input. */
static struct channel channel;
static struct buf wire;
static struct input unread;
static uint64_t cuts;

static bool keep(struct channel *own, const void *data, size_t len)
{
    (void)own;
    buf_clear(&wire);
    REQUIRE(buf_add(&wire, data, len));
    unread = (struct input){(const uint8_t *)wire.data, wire.len};
    return true;
}

static size_t give(struct channel *own, void *out, size_t size)
{
    (void)own;
    struct input offered = unread;
    struct input piece = take(&unread, min_u64(size, take_some(&offered, &cuts).len));
    memcpy(out, piece.data, piece.len);
    return piece.len;
}

static void begin_stream(void)
{
    static const struct channel_ops ops = {.receive = give, .send = keep};
    uint8_t *in = channel.in.data, *out = channel.out;
    channel.in.data = channel.out = NULL;
    channel_free(&channel);
    channel = (struct channel){.ops = &ops, .in.data = in, .out = out};
}

static struct buf describe(const struct entry *entry)
{
    struct buf out = {0};
    buf_printf(&out, "/%s/", entry->path);
    REQUIRE(!*entry->path ||
            (!strstr(out.data, "//") && !strstr(out.data, "/./") && !strstr(out.data, "/../")));
    REQUIRE(entry->type <= ENTRY_OTHER && entry->mode <= MODE_BITS && entry->mtime_ns < 1000000000);

    const uint64_t numbers[] = {entry->action, entry->type,  entry->mode,           entry->mtime_ns,
                                entry->size,   entry->ctime, (uint64_t)entry->mtime};
    buf_add(&out, numbers, sizeof numbers);
    buf_add_text(&out, entry->target);
    buf_add(&out, entry->digest, entry->digest ? SHA256_LEN : 0);
    return out;
}

static void check_next_entry(void)
{
    struct entry entry;
    if (!entry_read(&channel, &entry) || !entry.path)
        return;
    struct buf first = describe(&entry);
    REQUIRE(entry_write(&channel, &entry) && channel_flush(&channel));
    REQUIRE(entry_read(&channel, &entry) && entry.path);
    struct buf second = describe(&entry);
    REQUIRE(same_bytes(first.data, first.len, second.data, second.len));
    buf_free(&first);
    buf_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct entry entry;
    cuts = len;
    begin_stream();
    unread = (struct input){data, len};
    while (entry_read(&channel, &entry))
        continue;

    begin_stream();
    len = min_u64(len, PIECE_MAX);
    memcpy(channel_reserve(&channel, len, NULL), data, len);
    channel_commit(&channel, PIECE_ENTRY, len);
    REQUIRE(channel_flush(&channel));
    check_next_entry();
    return 0;
}
