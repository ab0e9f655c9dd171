/* Recovering a journal that was damaged on disk, or whose bridge was killed. The input is a byte
 * for the number of records, two bytes for the type and length of each, and then steps of four
 * bytes, each a kind, a place and a value, that damage the files or set what the spool says.
 *
 * Recovery must succeed, and leave only sound records. Bytes that are overwritten may cost only the
 * records that they lie in. */
#include <fcntl.h>
#include <unistd.h>

#include "bridge/jobs/journal/durable.h"
#include "bridge/jobs/journal/repair.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"
#include "tests/fuzz/fuzz.h"

#define RECORDS_MAX 32
#define PER_SEGMENT 8

enum step { OVERWRITE, CUT, REMOVE, MARK_START, MARK_END, MARK_LEN, HOLD, SAVE, STEPS };

struct scene {
    char dir[PATH_MAX];
    struct ring records;
    uint64_t offsets[RECORDS_MAX + 1];
    bool is_hit[RECORDS_MAX], is_cut;
    size_t count;
    struct spool *spool;
};

static void add_record(struct scene *scene, uint8_t type, uint8_t len)
{
    uint8_t header[RECORD_HEADER_LEN], payload[UINT8_MAX];
    memset(payload, 'a' + (int)scene->count, sizeof payload);
    struct record record = {.type = type, .checked = true, .len = len, .time_us = 1};
    record_encode(&record, (struct span[2]){{payload, len}}, header);
    REQUIRE(ring_add(&scene->records, header, sizeof header));
    REQUIRE(ring_add(&scene->records, payload, len));
    scene->offsets[++scene->count] = scene->records.end;
}

static struct segment segment_of(const struct scene *scene, size_t record)
{
    size_t first = record / PER_SEGMENT * PER_SEGMENT;
    struct segment segment = {.base = scene->offsets[first],
                              .end = scene->offsets[min_u64(first + PER_SEGMENT, scene->count)]};
    REQUIRE(store_segment_path(segment.path, scene->dir, segment.base));
    return segment;
}

static void write_segment(const struct scene *scene, struct segment segment)
{
    uint8_t bytes[SEGMENT_HEADER_LEN + PER_SEGMENT * (RECORD_HEADER_LEN + UINT8_MAX)];
    segment_encode(segment.base, bytes);
    size_t len = ring_get(&scene->records, segment.base, bytes + SEGMENT_HEADER_LEN,
                          segment.end - segment.base);
    int fd = open(segment.path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(write_at(fd, bytes, SEGMENT_HEADER_LEN + len, 0) && close(fd) == 0);
}

static void overwrite(const char *path, off_t position, uint8_t value)
{
    int fd = open(path, O_WRONLY);
    REQUIRE(fd < 0 || (write_at(fd, &value, 1, position) && close(fd) == 0));
}

static void take_step(struct scene *scene, struct input *input)
{
    enum step step = take_u8(input) % STEPS;
    size_t record = take_u8(input) % scene->count;
    uint64_t start = scene->offsets[record];
    uint64_t offset = start + take_u8(input) % (scene->offsets[record + 1] - start);
    uint8_t value = take_u8(input);
    struct segment segment = segment_of(scene, record);
    off_t position = (off_t)(SEGMENT_HEADER_LEN + offset - segment.base);
    struct spool_marks *marks = scene->spool->marks;
    scene->is_hit[record] |= step == OVERWRITE;
    scene->is_cut |= step != OVERWRITE;
    if (step == OVERWRITE)
        overwrite(segment.path, position, value);
    else if (step == CUT)
        (void)!truncate(segment.path, value ? position : position % SEGMENT_HEADER_LEN);
    else if (step == REMOVE)
        unlink(segment.path);
    else if (step == MARK_START)
        marks->start = start;
    else if (step == MARK_END)
        marks->end = value ? scene->offsets[record + 1] : 0;
    else if (step == MARK_LEN)
        marks->len = value;
    else if (step == HOLD)
        (void)!write(scene->spool->fds[SPOOL_PIPE_IN], scene->dir, value);
    else
        spool_save(scene->spool, &scene->records, start);
}

/* Appends what the journal has on disk, as a reader would get it, and then what it has in memory.
 */
static void read_all(const struct journal *journal, struct buf *all)
{
    struct segment segment;
    for (uint64_t at = journal_oldest(journal); at < journal->store->written; at = segment.end) {
        struct buf records = {0};
        REQUIRE(store_locate(journal->store, at, &segment) && repair_segment(&segment, &records));
        REQUIRE(buf_add(all, records.data, records.len));
        buf_free(&records);
    }
    size_t len = journal_end(journal) - journal->store->written;
    char *rest = buf_reserve(all, len);
    buf_commit(all, ring_get(&journal->memory, journal->store->written, rest, len));
    REQUIRE(all->len == journal_end(journal) - journal_oldest(journal));
}

static void check(const struct scene *scene, const struct journal *journal)
{
    struct buf all = {0};
    struct record record;
    read_all(journal, &all);
    for (size_t at = 0; at < all.len; at += record_size(&record))
        REQUIRE(record_parse((const uint8_t *)all.data + at, all.len - at, &record) ==
                RECORD_WHOLE);
    REQUIRE(journal_end(journal) >= scene->records.end || journal_is_closed(journal));
    for (size_t i = 0; i < scene->count && !scene->is_cut; i++) {
        uint8_t right[RECORD_HEADER_LEN + UINT8_MAX];
        uint64_t offset = scene->offsets[i];
        size_t len = ring_get(&scene->records, offset, right, scene->offsets[i + 1] - offset);
        REQUIRE(scene->is_hit[i] || memcmp(all.data + offset, right, len) == 0);
    }
    buf_free(&all);
}

static void recover(struct scene *scene)
{
    static const struct journal_ops ops = {0};
    int fds[SPOOL_FDS];
    for (size_t i = 0; i < SPOOL_FDS; i++)
        fds[i] = dup(scene->spool->fds[i]);
    struct spool *spool = spool_adopt(fds, scene->records.end);
    struct journal journal;
    struct buf result = {0};
    journal_init(&journal, &ops);
    REQUIRE(spool);
    if (journal_resume(&journal, scene->dir, spool, scene->records.end, &result))
        check(scene, &journal);
    else
        REQUIRE(scene->is_cut);
    if (journal.store)
        store_abandon(journal.store);
    journal.store = NULL;
    journal_free(&journal);
    buf_free(&result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct input input = {data, len};
    struct scene scene = {.spool = spool_new()};
    const char *parent = getenv("TMPDIR");
    bridge.loop = uv_default_loop();
    (void)snprintf(scene.dir, sizeof scene.dir, "%s/gw-journal-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(scene.spool && mkdtemp(scene.dir));
    scene.spool->marks->type = RECORD_STDOUT;

    size_t count = 1 + take_u8(&input) % RECORDS_MAX;
    while (scene.count < count) {
        uint8_t type =
            1 + take_u8(&input) % (scene.count + 1 < count ? RECORD_RESTART : RECORD_EXITED);
        add_record(&scene, type, take_u8(&input));
    }
    for (size_t first = 0; first < count; first += PER_SEGMENT)
        write_segment(&scene, segment_of(&scene, first));
    for (int steps = 0; input.len > 0 && steps < 64; steps++)
        take_step(&scene, &input);
    recover(&scene);

    spool_free(scene.spool);
    ring_free(&scene.records);
    REQUIRE(remove_tree(scene.dir, &(struct fault){0}));
    return 0;
}
