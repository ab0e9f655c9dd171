/* The journal of a job that outlives its bridge: how output gets in by way of the spool, and how
 * the next bridge makes it whole again. The journal owns its spool. */
#ifndef BRIDGE_JOBS_JOURNAL_DURABLE_H
#define BRIDGE_JOBS_JOURNAL_DURABLE_H

#include "bridge/jobs/journal/remains.h"

/* No more output can be read from a pipe until the last has been written. */
static inline bool journal_awaits_disk(const struct journal *journal)
{
    return journal->spool && journal->spool->held > 0;
}

/* Journals up to `room` bytes from the pipe. Returns as read() does. */
ssize_t journal_splice(struct journal *journal, int fd, enum record_type type, size_t room);
/* A terminal cannot be spliced. If the bridge dies while this is set, the journal gets a gap; but
 * only until a savepoint has more of the journal than there is now. */
void journal_set_at_risk(struct journal *journal, bool is_at_risk);
/* Call it right after a savepoint. True if more output can now be read. */
bool journal_settle(struct journal *journal);

/* Makes an empty journal go on from its folder and its spool, which it takes. `end` is where the
 * last savepoint had it end. If it is closed, `result` gets the exit record's payload. It blocks,
 * and leaves the store paused. */
bool journal_resume(struct journal *journal, const char *dir, struct spool *spool, uint64_t end,
                    struct buf *result);

#endif
