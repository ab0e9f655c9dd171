/* The states that a project has been in: its files, and where its own repository stood. The sandbox
 * keeps them beside the snapshots, and names each by a line of text that only it need understand:
 * "TREE HEAD BRANCH INDEX". Callers own everything. */
#ifndef HOST_PROJECT_STATES_H
#define HOST_PROJECT_STATES_H

#include "host/project/project.h"

/* Stands among changed paths for a move of the repository's HEAD. */
#define STATE_HEAD_PATH ".git/HEAD"

/* Finds the innermost project that `path` lies in, if any, and the way down from it. The handle
 * lacks the list of what was pushed. */
gw_code project_around(gw_view *view, const char *path, gw_project **project, struct buf *below,
                       gw_error *error);

/* Writes the "snapshot" of a job's cues, which has each report name a state. */
void states_put_recorder(const gw_project *project, const char *session, struct buf *out);

bool is_state(const char *text);
/* Copies the first word of a state. */
void state_tree(const char *state, char id[OBJECT_ID_SIZE]);

/* The present, as seen on the way to another state. Starts zeroed. */
struct departure {
    struct buf whole; /* with any ignored file that is in the way */
    struct buf moved; /* without the files that the other state ignores, which are to stay */
};

gw_code departure_take(const gw_project *project, const char *target, struct departure *departure,
                       gw_error *error);
void departure_free(struct departure *departure);
gw_code state_restore(const gw_project *project, const struct departure *from, const char *target,
                      gw_error *error);

/* Calls `each` for every path that differs. */
gw_code states_compare(const gw_project *project, const char *from, const char *to,
                       void (*each)(void *user, const gw_change *change), void *user,
                       gw_error *error);

/* ---- diff.c, fork.c ---- */

gw_code states_diff(gw_project *project, const char *from, const char *to, gw_sink_fn *sink,
                    void *user, gw_error *error);

/* As gw_diff_save(), for any patch. */
typedef gw_code patch_fn(void *subject, gw_sink_fn *sink, void *user, gw_error *error);
gw_code patch_save(patch_fn *make, void *subject, const char *path, uint64_t *size,
                   gw_error *error);

/* Makes `directory` a project like this one, with the files of `state` and today's ignored ones.
 * `places` gets where the two really lie, on a line each. */
gw_code project_fork(const gw_project *project, const char *directory, const char *state,
                     struct buf *places, gw_error *error);

#endif
