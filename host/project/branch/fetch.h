/* What a branch needs of the sandbox's git: the files of the push and of the result, from our own
 * repository there, and the agent's commits, from the project's. All of it goes into quarantine.
 * Callers own every list. */
#ifndef HOST_PROJECT_BRANCH_FETCH_H
#define HOST_PROJECT_BRANCH_FETCH_H

#include "host/project/branch/changes.h"
#include "host/project/branch/target.h"

/* Lists what was pushed, and what differs from that in `snapshot`. Both are as on disk. */
gw_code fetch_lists(const gw_project *project, const char *snapshot, struct changes *pushed,
                    struct changes *work, gw_error *error);
/* Lists the files of `base` that the project's repository now ignores, and tracks no longer. */
gw_code fetch_untracked(const gw_project *project, const char *base, struct changes *files,
                        gw_error *error);
/* Fetches the new version of each. */
gw_code fetch_files(const gw_project *project, const struct local_git *git,
                    const struct changes *files, gw_error *error);
/* Fetches the project's HEAD, and also the commit `earlier` if that is still there. `head` is empty
 * if the project has no commit, or no repository any more. */
gw_code fetch_commits(const gw_project *project, const struct target *target, const char *earlier,
                      char head[OBJECT_ID_SIZE], gw_error *error);

#endif
