/* The inside of gw_project, and its record. The record lies in the sandbox, so that any host can
 * take the result out, and like all else there it is not trusted. A project owns all its parts. */
#ifndef HOST_FILES_PROJECT_H
#define HOST_FILES_PROJECT_H

#include "host/files/history.h"
#include "host/files/scan.h"

struct gw_project {
    gw_view *view;
    struct buf directory;
    struct buf home;   /* holds the record, the marks, the notes of pulls, and git's copies */
    struct buf record; /* its path */
    /* The host's directory that was pushed. Without one, the record is from a release that wrote it
     * anew at each pull, and only git knows for sure what was pushed. */
    struct buf origin;
    struct buf exclude;      /* as lines */
    struct lineage lineage;  /* without a top: that is on the host */
    struct buf diff_problem; /* why git has no copies; else empty */
    struct manifest shared;  /* what was pushed, with digests and without .git */
    struct project_history history;
    bool patch_has_gaps;
};

/* An empty project in `directory`, or NULL when out of memory. */
gw_project *project_new(gw_view *view, const char *directory);
/* Records that `shared` has just been pushed from the host's directory `from`. */
gw_code project_begin(gw_project *project, const char *from, gw_error *error);

static inline gw_loop *project_loop(const gw_project *project)
{
    return project->view->client->loop;
}

#endif
