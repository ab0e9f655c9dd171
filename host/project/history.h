/* Who changed what in a project. Each mark is a file in the sandbox that is written once, and lists
 * what had changed since the mark before it. An entry there has ACTION_MAKE if it is the work of
 * the mark's author, and ACTION_SETTLE if it is only noted, to be known next time. The caller
 * owns a result. */
#ifndef HOST_PROJECT_HISTORY_H
#define HOST_PROJECT_HISTORY_H

#include "host/project/project.h"

/* The agent's work as it stands now. Starts zeroed. */
struct result {
    struct manifest unmarked; /* the changes since the last mark */
    struct manifest tree;     /* what was pushed, with all the agent's changes */
};

gw_code result_find(gw_project *project, struct result *result, gw_error *error);
void result_free(struct result *result);
/* False if another has since changed or removed that entry of the result's tree. */
bool result_is_in_place(const gw_project *project, const struct result *result,
                        const struct entry *entry);

#endif
