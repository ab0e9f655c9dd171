#include "protocol/wire/record.h"

#include <string.h>

#include "protocol/base/crc32c.h"

/* The mark is not UTF-8, so an offset into the middle of text is never taken for a record. */
static const uint8_t record_mark[2] = {0xF7, 'J'};
static const uint8_t segment_mark[8] = {0xF7, 'G', 'W', 'J', 'R', 'N', 'L', '\n'};

enum { AT_TYPE = 2, AT_FLAGS = 3, AT_LEN = 4, AT_TIME = 8, AT_CRC = 16 };
enum { FLAG_CHECKED = 1 };

const char *record_type_name(unsigned type)
{
    static const char *const names[] = {
        [RECORD_SPAWNED] = "spawned",
        [RECORD_STDIN] = "stdin",
        [RECORD_STDIN_LENGTH] = "stdin_length",
        [RECORD_STDIN_CLOSED] = "stdin_closed",
        [RECORD_STDOUT] = "stdout",
        [RECORD_STDERR] = "stderr",
        [RECORD_RESIZE] = "resize",
        [RECORD_SIGNAL] = "signal",
        [RECORD_NOTE] = "note",
        [RECORD_RESTART] = "restart",
        [RECORD_EXITED] = "exited",
        [RECORD_DAMAGED] = "damaged",
    };
    return type < COUNT_OF(names) ? names[type] : NULL;
}

void record_encode(const struct record *record, const struct span payload[2],
                   uint8_t header[RECORD_HEADER_LEN])
{
    memcpy(header, record_mark, sizeof record_mark);
    header[AT_TYPE] = record->type;
    header[AT_FLAGS] = record->checked ? FLAG_CHECKED : 0;
    store_u32(header + AT_LEN, record->len);
    store_u64(header + AT_TIME, record->time_us);

    uint32_t crc = 0;
    if (record->checked) {
        crc = crc32c(crc, header, AT_CRC);
        crc = crc32c(crc, payload[0].data, payload[0].len);
        crc = crc32c(crc, payload[1].data, payload[1].len);
    }
    store_u32(header + AT_CRC, crc);
}

bool record_decode(const uint8_t header[RECORD_HEADER_LEN], struct record *record)
{
    *record = (struct record){
        .type = header[AT_TYPE],
        .checked = header[AT_FLAGS] & FLAG_CHECKED,
        .len = load_u32(header + AT_LEN),
        .time_us = load_u64(header + AT_TIME),
        .crc = load_u32(header + AT_CRC),
    };
    return memcmp(header, record_mark, sizeof record_mark) == 0 &&
           record->len <= RECORD_PAYLOAD_MAX && (record->checked || record->crc == 0);
}

enum record_status record_parse(const uint8_t *data, size_t len, struct record *record)
{
    if (len < RECORD_HEADER_LEN)
        return RECORD_PARTIAL;
    if (!record_decode(data, record))
        return RECORD_CORRUPT;
    if (len < record_size(record))
        return RECORD_PARTIAL;
    if (!record->checked)
        return RECORD_WHOLE;
    uint32_t crc = crc32c(crc32c(0, data, AT_CRC), data + RECORD_HEADER_LEN, record->len);
    return crc == record->crc ? RECORD_WHOLE : RECORD_CORRUPT;
}

void segment_encode(uint64_t base, uint8_t header[SEGMENT_HEADER_LEN])
{
    memcpy(header, segment_mark, sizeof segment_mark);
    store_u32(header + 8, SEGMENT_VERSION);
    store_u64(header + 12, base);
}
