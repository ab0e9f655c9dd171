#include "bridge/jobs/journal/repair.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define DAMAGED_PAYLOAD_MAX (64 * KIB)
#define FALSE_STARTS_MAX    256 /* in a segment; each may cost the checksum of a whole record */
#define SEGMENT_SIZE_MAX    (4 * INPUT_LINE_MAX)

struct repair {
    int fd;
    uint8_t *data;
    size_t len;
    uint64_t time_us; /* of the last sound record */
    unsigned false_starts;
};

size_t damaged_payload_len(uint64_t size)
{
    size_t len = excess(size, RECORD_HEADER_LEN);
    return len < DAMAGED_PAYLOAD_MAX + RECORD_HEADER_LEN ? len : DAMAGED_PAYLOAD_MAX;
}

bool read_record_at(int fd, off_t position, struct buf *bytes, struct record *record)
{
    uint8_t header[RECORD_HEADER_LEN], *whole;
    buf_clear(bytes);
    bool is_read = read_at(fd, header, sizeof header, position) && record_decode(header, record) &&
                   record->checked &&
                   (whole = (uint8_t *)buf_reserve(bytes, record_size(record))) &&
                   read_at(fd, whole, record_size(record), position) &&
                   record_parse(whole, record_size(record), record) == RECORD_WHOLE;
    if (is_read)
        buf_commit(bytes, record_size(record));
    return is_read;
}

static bool is_sound(const struct repair *repair, size_t at, struct record *record)
{
    return at < repair->len &&
           record_parse(repair->data + at, repair->len - at, record) == RECORD_WHOLE &&
           record->checked;
}

/* A job may have printed a journal, so the damaged record's own length is tried first, and the
 * search passes over records that are older than the last. Gives `len` if nothing follows. */
static size_t find_next(struct repair *repair, size_t damaged)
{
    struct record record;
    if (repair->len - damaged < RECORD_HEADER_LEN)
        return repair->len;
    record_decode(repair->data + damaged, &record);
    size_t stated = damaged + record_size(&record);
    if (stated == repair->len || is_sound(repair, stated, &record))
        return stated;
    for (size_t at = damaged + RECORD_HEADER_LEN;
         at + RECORD_HEADER_LEN <= repair->len && repair->false_starts < FALSE_STARTS_MAX; at++) {
        if (!record_decode(repair->data + at, &record) || record.time_us < repair->time_us)
            continue;
        if (is_sound(repair, at, &record))
            return at;
        repair->false_starts++;
    }
    return repair->len;
}

static bool is_torn(const struct repair *repair, size_t at)
{
    struct record record;
    return record_parse(repair->data + at, repair->len - at, &record) == RECORD_PARTIAL;
}

static bool overwrite(const struct repair *repair, size_t from, size_t to)
{
    memset(repair->data + from, 0, to - from);
    for (size_t at = from; to - at >= RECORD_HEADER_LEN;) {
        struct record record = {.type = RECORD_DAMAGED,
                                .checked = true,
                                .len = (uint32_t)damaged_payload_len(to - at),
                                .time_us = repair->time_us};
        uint8_t *header = repair->data + at;
        record_encode(&record, (struct span[2]){{header + RECORD_HEADER_LEN, record.len}}, header);
        at += record_size(&record);
    }
    return write_at(repair->fd, repair->data + from, to - from, (off_t)(SEGMENT_HEADER_LEN + from));
}

static bool repair_records(struct repair *repair, bool is_last)
{
    struct record record;
    for (size_t at = 0, next; at < repair->len; at = next) {
        if (is_sound(repair, at, &record)) {
            repair->time_us = record.time_us;
            next = at + record_size(&record);
            if (is_last && record.type == RECORD_EXITED)
                repair->len = next;
        } else if ((next = find_next(repair, at)) == repair->len && is_last &&
                   is_torn(repair, at)) {
            repair->len = at;
        } else if (!overwrite(repair, at, next)) {
            return false;
        }
    }
    return true;
}

static bool repair_header(int fd, uint64_t base)
{
    uint8_t right[SEGMENT_HEADER_LEN], found[SEGMENT_HEADER_LEN];
    segment_encode(base, right);
    return (read_at(fd, found, sizeof found, 0) && memcmp(found, right, sizeof right) == 0) ||
           write_at(fd, right, sizeof right, 0);
}

/* What the file lacks is read as zeros. */
static bool load(struct repair *repair, struct buf *records)
{
    struct stat status;
    if (repair->len > SEGMENT_SIZE_MAX)
        return fail_with(EFBIG);
    if (!(repair->data = (uint8_t *)buf_reserve(records, repair->len)))
        return fail_with(ENOMEM);
    if (fstat(repair->fd, &status) < 0)
        return false;
    size_t held = min_u64(repair->len, excess((uint64_t)status.st_size, SEGMENT_HEADER_LEN));
    memset(repair->data + held, 0, repair->len - held);
    return read_at(repair->fd, repair->data, held, SEGMENT_HEADER_LEN);
}

static bool repair_file(const struct segment *segment, bool is_last, struct buf *records)
{
    struct repair repair = {.fd = open(segment->path, O_RDWR | O_CLOEXEC),
                            .len = excess(segment->end, segment->base)};
    bool ok = repair.fd >= 0 && load(&repair, records) && repair_records(&repair, is_last);
    if (ok) {
        buf_commit(records, repair.len);
        /* A full disk may have left a file with nothing in it; its first write brings a header. */
        ok = (repair.len == 0 || repair_header(repair.fd, segment->base)) &&
             (!is_last || ftruncate(repair.fd, (off_t)(SEGMENT_HEADER_LEN + repair.len)) == 0);
    }
    close_fd(&repair.fd);
    return ok;
}

bool repair_segment(const struct segment *segment, struct buf *records)
{
    return repair_file(segment, false, records);
}

bool repair_last_segment(struct segment *segment, struct buf *records)
{
    bool ok = repair_file(segment, true, records);
    segment->end = segment->base + records->len;
    return ok;
}
