/* Work that the agent did beside its project: above a pushed part of a repository, or in another
 * worktree, branch or stash. It is no part of the result, so the user must hear of it. */
#ifndef HOST_PROJECT_OUTSIDE_H
#define HOST_PROJECT_OUTSIDE_H

#include "host/project/project.h"

/* Sets the project's `has_work_outside`, and names such work in a warning. The project's history
 * must be up to date. If the result's `tree` is as pushed, ignored files get a warning too. */
gw_code find_work_outside(gw_project *project, const struct manifest *tree, gw_error *error);

#endif
