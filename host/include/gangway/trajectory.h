/* A recorded session as a trajectory in ATIF, the format that evaluations and training read.
 * docs/reference/atif.md says what goes where. The caller owns everything. */
#ifndef GANGWAY_TRAJECTORY_H
#define GANGWAY_TRAJECTORY_H

#include "debug.h"
#include "project.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Gives `sink` one JSON document, with every turn of `session`. That may be NULL if the recording
 * holds only one. GW_ERR_NOT_FOUND if it holds no such session, or no prompt was ever given. */
gw_code gw_trajectory_write(const gw_recording *recording, const char *session, gw_sink_fn *sink,
                            void *user, gw_error *error);
/* The same into a file, which appears whole or not at all, with mode 0600. */
gw_code gw_trajectory_save(const gw_recording *recording, const char *session, const char *path,
                           gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
