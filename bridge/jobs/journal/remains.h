/* Reading what an earlier bridge left of a journal on disk. Start-up only: it blocks. The caller
 * owns the remains. */
#ifndef BRIDGE_JOBS_JOURNAL_REMAINS_H
#define BRIDGE_JOBS_JOURNAL_REMAINS_H

#include "bridge/jobs/journal/journal.h"
#include "protocol/base/fault.h"

/* What the segments on disk amount to. */
struct remains {
    struct buf bases; /* as uint64_t, in order */
    uint64_t end;
    uint64_t exit_offset;
    struct buf result;
};

/* Fills in zeroed remains, and cuts a torn tail off the last segment, with what lies past `limit`.
 * `summary` may be missing. */
bool remains_survey(const char *dir, struct json summary, uint64_t limit, struct remains *remains,
                    struct fault *fault);
/* Gives the payload of the spawned record, if that is still there. */
void remains_read_spawned(const char *dir, struct buf *payload);
/* Makes an empty journal go on from them. False if memory is short. */
bool remains_adopt(struct journal *journal, const char *dir, const struct remains *remains);
void remains_free(struct remains *remains);

#endif
