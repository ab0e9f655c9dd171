#include "bridge/jobs/journal/remains.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/files/disk.h"

static int is_segment(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, STORE_SEGMENT_SUFFIX) == 0;
}

/* Returns the length of the sound records that start `data`. */
static size_t scan_records(const uint8_t *data, size_t len, uint64_t base, struct remains *remains)
{
    size_t at = 0;
    struct record record;
    while (record_parse(data + at, len - at, &record) == RECORD_WHOLE && record.checked) {
        if (record.type == RECORD_EXITED) {
            remains->exit_offset = base + at;
            buf_add(&remains->result, data + at + RECORD_HEADER_LEN, record.len);
            return at + record_size(&record);
        }
        at += record_size(&record);
    }
    return at;
}

static bool cut_torn_tail(const char *path, uint64_t base, struct remains *remains,
                          struct fault *fault)
{
    struct buf content = {0};
    uint32_t version = SEGMENT_VERSION;
    uint64_t stated_base = base;
    int error = load_file(AT_FDCWD, path, &content) ? 0 : errno;
    const uint8_t *data = (const uint8_t *)content.data;
    bool has_header = content.len >= SEGMENT_HEADER_LEN;
    bool is_ours = !has_header || (segment_decode(data, &version, &stated_base) &&
                                   version == SEGMENT_VERSION && stated_base == base);
    size_t sound = has_header && is_ours
                       ? scan_records(data + SEGMENT_HEADER_LEN, content.len - SEGMENT_HEADER_LEN,
                                      base, remains)
                       : 0;
    buf_free(&content);
    if (error)
        return fault_set_errno(fault, error, "its last segment cannot be read");
    if (!is_ours)
        return fault_set(fault, FAULT_UNSUPPORTED, "a segment is not of version 1");
    remains->end = base + sound;
    return truncate(path, (off_t)(SEGMENT_HEADER_LEN + sound)) == 0 ||
           fault_set_errno(fault, errno, "its last segment cannot be cut");
}

/* A job that ended in good order need not be read again: its summary agrees with its files. */
static bool trust_summary(struct json summary, struct remains *remains)
{
    if (json_u64_or(json_get(summary, "end"), NO_OFFSET) != remains->end ||
        !json_to_u64(json_get(summary, "exit_offset"), &remains->exit_offset))
        return false;
    json_put_value(&remains->result, NULL, json_get(summary, "result"));
    return true;
}

bool remains_survey(const char *dir, struct json summary, struct remains *remains,
                    struct fault *fault)
{
    remains->exit_offset = NO_OFFSET;
    struct dirent **entries;
    int count = scandir(dir, &entries, is_segment, alphasort);
    if (count < 0)
        return fault_set_errno(fault, errno, "it cannot be listed");
    char path[PATH_MAX];
    uint64_t base = 0;
    bool is_readable = count > 0;
    for (int i = 0; is_readable && i < count; i++) {
        struct stat status;
        base = strtoull(entries[i]->d_name, NULL, 16);
        if (base != remains->end)
            buf_clear(&remains->bases); /* only what follows a gap can be served */
        is_readable = store_segment_path(path, dir, base) && stat(path, &status) == 0 &&
                      buf_add(&remains->bases, &base, sizeof base);
        if (is_readable)
            remains->end = base + excess((uint64_t)status.st_size, SEGMENT_HEADER_LEN);
    }
    free_entries(entries, count);
    if (!is_readable)
        return fault_set(fault, FAULT_IO, "its segments are missing or unreadable");
    return trust_summary(summary, remains) || cut_torn_tail(path, base, remains, fault);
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
}
