/* Temporary files, and how none outlives a bridge that is killed. Each task that gives a draft a
 * name first writes that name in its draft log, a file in the state directory. A bridge that starts
 * or stops removes whatever those logs name. */
#ifndef BRIDGE_FILES_SCRATCH_H
#define BRIDGE_FILES_SCRATCH_H

#include "protocol/disk/draft.h"

/* Belongs to one thread at a time. */
struct draft_log {
    struct drafting drafting; /* give this to the drafts */
    struct buf path;
    int fd;
};

void draft_log_init(struct draft_log *draft_log);
/* Call once its drafts are closed. */
void draft_log_close(struct draft_log *draft_log);

void scratch_sweep(void);
/* An empty file without a name, for the caller to close; or -1. */
int scratch_open(struct fault *fault);

#endif
