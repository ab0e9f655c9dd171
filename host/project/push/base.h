/* Notes what a branch must know later of the user's repository, as it is at the push. */
#ifndef HOST_PROJECT_PUSH_BASE_H
#define HOST_PROJECT_PUSH_BASE_H

#include "host/files/git/repository.h"
#include "host/project/project.h"

/* Fills in the project's `base`, once it has its `shared`. `found` are the repositories of the tree
 * that was pushed. Without git or a repository the base stays unknown, which is no failure. */
gw_code base_note(gw_project *project, const char *from, const struct repositories *found,
                  gw_error *error);

#endif
