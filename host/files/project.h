/* The inside of gw_project, and its record. The record lies in the sandbox, so that any host can
 * take the result out, and like all else there it is not trusted. A project owns all its parts. */
#ifndef HOST_FILES_PROJECT_H
#define HOST_FILES_PROJECT_H

#include "host/files/scan.h"

struct gw_project {
    gw_view *view;
    struct buf directory;
    struct buf home;         /* holds the record, and git's copy of what was pushed */
    struct buf record;       /* its path */
    struct buf exclude;      /* as lines */
    struct lineage lineage;  /* without a top: that is on the host */
    struct buf diff_problem; /* why there is no such copy; else empty */
    /* What both sides last held, at the push or at the last pull, with digests and without .git. */
    struct manifest shared;
};

/* An empty project in `directory`, or NULL when out of memory. */
gw_project *project_new(gw_view *view, const char *directory);
/* Records that `shared` has just been pushed from the host's directory `from`. */
gw_code project_begin(gw_project *project, const char *from, gw_error *error);
/* Writes the record; with `is_latest`, gw_project_open() will also find it without a name. */
gw_code project_save(const gw_project *project, bool is_latest, gw_error *error);
/* When the record was written, in nanoseconds by the sandbox's clock; 0 if it has gone. */
gw_code project_saved_at(const gw_project *project, uint64_t *time, gw_error *error);
/* Lists the directory as it is now, by the rules of the push, and without .git. */
gw_code project_scan(const gw_project *project, struct manifest *manifest, gw_error *error);

/* Has git keep a copy of what `shared` names. If it cannot, that is noted in `diff_problem`. */
gw_code diff_prepare(gw_project *project, gw_error *error);

#endif
