/* A pushed project, and the work that was done in it: as a patch, or as files.
 *
 * gw_push() makes a project. Its record lies in the sandbox, so any host can open it again. The
 * caller owns each handle, and closes it before its client. */
#ifndef GANGWAY_PROJECT_H
#define GANGWAY_PROJECT_H

#include "files.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Finds an earlier push by its directory in the sandbox, or with NULL the latest. */
gw_code gw_project_open(gw_view *view, const char *directory, gw_project **project,
                        gw_error *error);
/* Lets go of the handle. The sandbox keeps the directory and the record. */
void gw_project_close(gw_project *project);

/* Where it lies in the sandbox. */
const char *gw_project_directory(const gw_project *project);
/* GW_ERR_UNSUPPORTED, with the reason, if the sandbox's git could not record the push. */
gw_code gw_project_can_diff(const gw_project *project, gw_error *error);

/* Takes the next bytes, or returns false to stop with GW_ERR_CANCELLED. */
typedef bool gw_sink_fn(void *user, const void *data, size_t len);

/* All that has changed since the push, committed or not, as a patch for `git apply`. */
gw_code gw_diff(gw_project *project, gw_sink_fn *sink, void *user, gw_error *error);
/* The same into a file on the host, which appears whole or not at all. `size` may be NULL. */
gw_code gw_diff_save(gw_project *project, const char *path, uint64_t *size, gw_error *error);

/* Brings the files that changed in the sandbox into the host's directory `to`, but never anything
 * under .git. If one of them was changed there too, nothing is written: each is reported as
 * GW_CHANGE_CONFLICT, and the result is GW_ERR_CONFLICT. An edit during the download is spared and
 * reported too, but the files before it have been written. Of the flags, GW_COPY_DRY_RUN applies.
 */
gw_code gw_pull(gw_project *project, const char *to, const gw_copy_options *options,
                gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
