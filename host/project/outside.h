/* Work that the agent did beside its project: above a pushed part of a repository, or in a git
 * worktree that its CLI made. It is no part of the result, so the user must hear of it. */
#ifndef HOST_PROJECT_OUTSIDE_H
#define HOST_PROJECT_OUTSIDE_H

#include "host/project/project.h"

/* Sets the project's `has_work_outside`, and names such work in a warning. The project's history
 * must be up to date. */
gw_code find_work_outside(gw_project *project, gw_error *error);

#endif
