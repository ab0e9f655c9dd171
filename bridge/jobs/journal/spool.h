/* What a recorded journal has that is not yet on disk, kept where it outlives the bridge: in a
 * pipe and a file in memory, of which the job's keeper holds copies.
 *
 * Output is moved from the job's pipe to the spool's, a batch at a time, and read from there
 * without being taken out. Moving is one step in the kernel and copies nothing, so each byte is in
 * one pipe or the other until the disk has it. Every other record is copied to the file, at its own
 * offset. The journal owns its spool. */
#ifndef BRIDGE_JOBS_JOURNAL_SPOOL_H
#define BRIDGE_JOBS_JOURNAL_SPOOL_H

#include <sys/types.h>
#include <sys/uio.h>

#include "protocol/base/buf.h"
#include "protocol/wire/record.h"

enum { SPOOL_FILE, SPOOL_PIPE_OUT, SPOOL_PIPE_IN, SPOOL_FDS };

/* The start of the file. Offsets are the journal's. */
struct spool_marks {
    _Atomic uint64_t start, end; /* of the batch's records; `end` is 0 until they are made */
    _Atomic uint64_t len, type;
    _Atomic uint64_t at_risk; /* where the journal ended as a terminal was read or written, or 0 */
};

struct spool {
    int fds[SPOOL_FDS];
    struct spool_marks *marks;
    size_t held; /* in the pipe */

    /* private */
    size_t pipe_size;
    uint64_t saved_from, saved_to;
};

/* NULL if memory or descriptors are short. */
struct spool *spool_new(void);
/* An earlier bridge's, less all from `end` on. Takes the descriptors even if it fails. */
struct spool *spool_adopt(int fds[SPOOL_FDS], uint64_t end);
void spool_free(struct spool *spool);

/* Copies the records from `from` on. If that fails, a crash costs a gap. */
void spool_save(struct spool *spool, const struct ring *records, uint64_t from);
/* Gives the whole record that was saved at `offset`. */
bool spool_load(const struct spool *spool, uint64_t offset, struct buf *bytes,
                struct record *record);
/* The disk has all before `offset`. */
void spool_forget(struct spool *spool, uint64_t offset);

/* Moves a batch into the empty pipe, for records from `start` on. Returns as read() does. */
ssize_t spool_take(struct spool *spool, int fd, size_t len, enum record_type type, uint64_t start);
/* Copies all of the batch, which stays. */
bool spool_peek(struct spool *spool, struct iovec *pieces, size_t count);
void spool_drop_batch(struct spool *spool);
/* Gives back what bulk output made it take. */
void spool_shrink(struct spool *spool);

#endif
