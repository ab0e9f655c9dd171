/* Repairing a segment that was damaged on disk. Each stretch that holds no sound record is
 * overwritten with RECORD_DAMAGED records of the same size, so every offset stays good and the rest
 * can be read. It blocks, and is for start-up and worker threads. The caller owns the buffers. */
#ifndef BRIDGE_JOBS_JOURNAL_REPAIR_H
#define BRIDGE_JOBS_JOURNAL_REPAIR_H

#include "bridge/jobs/journal/store.h"
#include "protocol/wire/record.h"

#define REPAIR_MAX (16 * MIB) /* that may be missing from a segment's file */

/* Of the first record that stands in for `size` lost bytes. */
size_t damaged_payload_len(uint64_t size);

/* False unless a sound record starts there. Then `bytes` has all of it, and nothing else. */
bool read_record_at(int fd, off_t position, struct buf *bytes, struct record *record);

/* Gives the segment's records as they now are on disk. These two fail with errno set. */
bool repair_segment(const struct segment *segment, struct buf *records);
/* The same for the last of a journal, whose writer may have died in mid-record. What is torn, or
 * lies past `end` or an exit record, is cut off, and `end` says what is left. */
bool repair_last_segment(struct segment *segment, struct buf *records);

#endif
