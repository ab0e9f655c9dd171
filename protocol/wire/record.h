/* The journal's format, which is the same in memory, on the wire and on disk: a run of records,
 * each a header and a payload. An offset counts bytes from the first record. Callers own every
 * buffer. docs/internals/protocol.md has the layout. */
#ifndef PROTOCOL_WIRE_RECORD_H
#define PROTOCOL_WIRE_RECORD_H

#include "protocol/base/ring.h"
#include "protocol/wire/wire.h"

#define RECORD_HEADER_LEN  20
#define RECORD_PAYLOAD_MAX (MESSAGE_MAX + 64 * KIB)

/* Stored values: never renumber. Readers skip a type that they do not know. */
enum record_type {
    RECORD_SPAWNED = 1,      /* JSON */
    RECORD_STDIN = 2,        /* bytes */
    RECORD_STDIN_LENGTH = 3, /* JSON; in place of RECORD_STDIN unless the job asked for content */
    RECORD_STDIN_CLOSED = 4, /* empty */
    RECORD_STDOUT = 5,       /* bytes */
    RECORD_STDERR = 6,       /* bytes */
    RECORD_RESIZE = 7,       /* JSON */
    RECORD_SIGNAL = 8,       /* JSON */
    RECORD_NOTE = 9,         /* JSON */
    RECORD_RESTART = 10,     /* JSON */
    RECORD_EXITED = 11,      /* JSON; always the last */
    RECORD_DAMAGED = 12,     /* zeros, in the place of records that were lost */
};

struct record {
    uint8_t type;
    bool checked; /* `crc` is in use, as it always is on disk */
    uint32_t len; /* of the payload */
    uint64_t time_us;
    uint32_t crc;
};

enum record_status { RECORD_WHOLE, RECORD_PARTIAL, RECORD_CORRUPT };

static inline size_t record_size(const struct record *record)
{
    return RECORD_HEADER_LEN + (size_t)record->len;
}

/* The name in the docs and in JSON output, or NULL for an unknown type. */
const char *record_type_name(unsigned type);

/* Writes the header for a payload that may lie in two pieces. Sets the CRC if `checked`. */
void record_encode(const struct record *record, const struct span payload[2],
                   uint8_t header[RECORD_HEADER_LEN]);
/* False if these bytes cannot be a header. */
bool record_decode(const uint8_t header[RECORD_HEADER_LEN], struct record *record);
/* Decodes and verifies the record that starts `data`. Its payload follows the header. */
enum record_status record_parse(const uint8_t *data, size_t len, struct record *record);

/* A journal file starts with this header, then holds checked records from offset `base` on. */
#define SEGMENT_HEADER_LEN 20
#define SEGMENT_VERSION    1

void segment_encode(uint64_t base, uint8_t header[SEGMENT_HEADER_LEN]);

#endif
