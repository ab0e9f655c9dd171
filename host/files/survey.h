/* Finds what has changed in a project since its last mark, and which of it is the work of whoever
 * was at it. Times only say where to look; content decides. It needs no git, and stores nothing.
 * The caller owns the list. */
#ifndef HOST_FILES_SURVEY_H
#define HOST_FILES_SURVEY_H

#include "host/files/project.h"

/* `changes` gets what a mark by `by` would hold. The project's history must be up to date. */
gw_code survey(const gw_project *project, gw_author by, struct manifest *changes, gw_error *error);

#endif
