/* A pushed part of a repository lies at its place in a tree, where the agent can also write above
 * it. Such files are no part of the result, so the user must hear of them. */
#ifndef HOST_FILES_OUTSIDE_H
#define HOST_FILES_OUTSIDE_H

#include "host/files/project.h"

/* Counts the files that the agent wrote there, and names the first in a warning. The project's
 * history must be up to date. */
gw_code warn_of_outside(const gw_project *project, size_t *count, gw_error *error);

#endif
