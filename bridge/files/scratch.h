/* Temporary files, and how none outlives a bridge that is killed. Each task that gives a draft a
 * name first writes that name in its ledger, a file in the state directory. A bridge that starts
 * or stops removes whatever the ledgers name. */
#ifndef BRIDGE_FILES_SCRATCH_H
#define BRIDGE_FILES_SCRATCH_H

#include "protocol/files/draft.h"

/* Belongs to one thread at a time. */
struct ledger {
    struct drafting drafting; /* give this to the drafts */
    struct buf path;
    int fd;
};

void ledger_init(struct ledger *ledger);
/* Call once its drafts are closed. */
void ledger_close(struct ledger *ledger);

void scratch_sweep(void);
/* An empty file without a name, for the caller to close; or -1. */
int scratch_open(struct fault *fault);

#endif
