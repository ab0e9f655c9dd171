/* What one push or pull of a sync has done and held back. A report starts zeroed, and owns its
 * memory. */
#ifndef HOST_PROJECT_SYNC_REPORT_H
#define HOST_PROJECT_SYNC_REPORT_H

#include "host/core/loop.h"

struct sync_report {
    gw_sync_report public; /* once it is finished */

    /* private */
    struct buf items; /* pointers to them, in the order in which they came */
    struct buf notice;
    bool failed;
};

/* A later word on a path replaces an earlier one. Directories are passed over. */
void report_add(struct sync_report *report, const gw_change *change);
/* `why` is a constant that follows "since". It holds for all below the first `stem` bytes of the
 * path, which share a line of the notice. */
void report_guarded(struct sync_report *report, const char *path, size_t stem, const char *why);
/* Also logs the notice. `directory` is the project's. */
gw_code report_finish(struct sync_report *report, gw_loop *loop, const char *directory,
                      gw_error *error);
void report_free(struct sync_report *report);

#endif
