/* Taking stock at a cue: one scan gives both the report of what has changed under the job's
 * directory, and the paths for a command that keeps a snapshot. It blocks. A stock borrows the
 * request, and lasts as long as its process. */
#ifndef BRIDGE_JOBS_CUES_STOCK_H
#define BRIDGE_JOBS_CUES_STOCK_H

#include "protocol/base/json.h"
#include "protocol/disk/walk.h"

struct stock {
    struct walk walk;
    struct lineage lineage;
    const char *below; /* the way from the walk's top to the job's directory */
    int baseline;
    struct json command; /* missing if no snapshots are wanted */
    uint64_t max_size;   /* a larger file counts as left out */
    bool is_in_step;     /* the command has been told of all in the baseline */
};

/* False when out of memory. */
bool stock_init(struct stock *stock, struct json cues);
/* Appends the members of a report, which docs/internals/protocol.md lists. */
void stock_take(struct stock *stock, struct buf *out);

#endif
