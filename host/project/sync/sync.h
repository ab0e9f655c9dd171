/* The inside of gw_sync. What the folder and the sandbox last both held is the note that pulls
 * keep, so a sync and gw_pull() agree. A sync owns all its parts. */
#ifndef HOST_PROJECT_SYNC_SYNC_H
#define HOST_PROJECT_SYNC_SYNC_H

#include "host/core/string_list.h"
#include "host/project/project.h"
#include "host/project/sync/report.h"

struct gw_sync {
    gw_view *view;
    char *folder;
    struct string_list exclude, include, private_files, allow, guard;
    uint64_t flags;

    gw_project *project;
    uint64_t pushed_at; /* tells the project from a later one of its name */
    struct buf directory;

    struct sync_report report;
};

/* ---- attach.c ---- */

/* Finds the folder's project or makes it, unless the one in hand still stands. */
gw_code sync_attach(gw_sync *sync, gw_error *error);
/* Whether it is the project that a sync of its origin would take. */
gw_code project_is_synced(const gw_project *project, bool *is_synced, gw_error *error);

/* ---- listing.c ---- */

/* The options of a push, which borrow from the sync. */
gw_copy_options sync_copy_options(const gw_sync *sync);
/* The patterns of the project's push and those of the sync, as lines. */
gw_code sync_excluded(const gw_sync *sync, struct buf *lines, gw_error *error);
/* What a push of the folder would hold. Secrets get a warning unless they are among the `shared`.
 */
gw_code sync_list(const gw_sync *sync, const struct manifest *shared, struct manifest *files,
                  gw_error *error);

/* ---- send.c, bring.c ----
 *
 * Each is one try. GW_ERR_CONFLICT means that a file changed under it. */

gw_code sync_send(gw_sync *sync, gw_error *error);
gw_code sync_bring(gw_sync *sync, gw_error *error);

#endif
