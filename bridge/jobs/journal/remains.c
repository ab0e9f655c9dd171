#include "bridge/jobs/journal/remains.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/jobs/journal/repair.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define SEGMENT_DIGITS 16

static int is_segment(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return strspn(name, "0123456789abcdef") == SEGMENT_DIGITS && name[0] < '4' &&
           strcmp(name + SEGMENT_DIGITS, STORE_SEGMENT_SUFFIX) == 0;
}

/* A short stretch that is missing is repaired with the segment before it, when that is read. */
static bool can_follow(const struct segment *before, uint64_t base)
{
    return base - before->base >= RECORD_HEADER_LEN && excess(base, before->end) <= REPAIR_MAX;
}

static bool list_segments(const char *dir, struct remains *remains, struct segment *last)
{
    struct dirent **entries;
    int count = scandir(dir, &entries, is_segment, alphasort);
    if (count < 0)
        return errno == ENOENT;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        struct stat status;
        uint64_t base = strtoull(entries[i]->d_name, NULL, 16);
        if (!can_follow(last, base))
            buf_clear(&remains->bases);
        ok = store_segment_path(last->path, dir, base) && stat(last->path, &status) == 0 &&
             buf_add(&remains->bases, &base, sizeof base);
        last->base = base;
        last->end = ok ? base + excess((uint64_t)status.st_size, SEGMENT_HEADER_LEN) : base;
    }
    free_entries(entries, count);
    return ok;
}

/* False unless a sound record of that type starts at `offset`. */
static bool read_record(const struct segment *segment, uint64_t offset, enum record_type type,
                        struct buf *payload)
{
    struct record record;
    struct buf whole = {0};
    off_t position = (off_t)(SEGMENT_HEADER_LEN + offset - segment->base);
    int fd = open(segment->path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read_record_at(fd, position, &whole, &record) &&
                   record.type == type &&
                   buf_add(payload, whole.data + RECORD_HEADER_LEN, record.len);
    close_fd(&fd);
    buf_free(&whole);
    return is_read;
}

/* A job that ended in good order need not be read again: its summary agrees with its files. */
static bool trust_summary(struct json summary, const struct segment *last, struct remains *remains)
{
    uint64_t offset = json_u64_or(json_get(summary, "exit_offset"), NO_OFFSET);
    if (offset < last->base || offset >= last->end ||
        !read_record(last, offset, RECORD_EXITED, &remains->result))
        return false;
    remains->exit_offset = offset;
    remains->end = offset + RECORD_HEADER_LEN + remains->result.len;
    return true;
}

static bool read_to_end(struct segment *last, struct remains *remains)
{
    struct buf records = {0};
    bool ok = repair_last_segment(last, &records);
    struct record record;
    for (size_t at = 0; ok && at < records.len; at += record_size(&record)) {
        record_decode((const uint8_t *)records.data + at, &record);
        if (record.type == RECORD_EXITED) {
            remains->exit_offset = last->base + at;
            ok = buf_add(&remains->result, records.data + at + RECORD_HEADER_LEN, record.len);
        }
    }
    remains->end = last->end;
    buf_free(&records);
    return ok;
}

bool remains_survey(const char *dir, struct json summary, uint64_t limit, struct remains *remains,
                    struct fault *fault)
{
    struct segment last = {0};
    remains->exit_offset = NO_OFFSET;
    if (!list_segments(dir, remains, &last))
        return fault_set_errno(fault, errno, "its segments cannot be listed");
    if (remains->bases.len == 0) {
        remains->end = min_u64(json_u64_or(json_get(summary, "exit_offset"), 0), INT64_MAX / 2);
        return buf_add(&remains->bases, &remains->end, sizeof remains->end) ||
               fault_set_errno(fault, ENOMEM, "it cannot be read");
    }
    last.end = min_u64(last.end, limit);
    return trust_summary(summary, &last, remains) || read_to_end(&last, remains) ||
           fault_set_errno(fault, errno, "its last segment cannot be read");
}

void remains_read_spawned(const char *dir, struct buf *payload)
{
    struct segment first = {0};
    if (store_segment_path(first.path, dir, 0))
        read_record(&first, 0, RECORD_SPAWNED, payload);
}

bool remains_adopt(struct journal *journal, const char *dir, const struct remains *remains)
{
    const uint64_t *bases = (const void *)remains->bases.data;
    size_t count = remains->bases.len / sizeof *bases;
    journal->memory.start = journal->memory.end = remains->end;
    journal->exit_offset = remains->exit_offset;
    bool adopted = journal_record_in(journal, dir);
    for (size_t i = 0; adopted && i < count; i++)
        adopted = store_adopt_segment(journal->store, bases[i],
                                      i + 1 < count ? bases[i + 1] : remains->end);
    return adopted;
}

void remains_free(struct remains *remains)
{
    buf_free(&remains->bases);
    buf_free(&remains->result);
    *remains = (struct remains){0};
}
