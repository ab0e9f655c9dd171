/* gw_branch_check() and gw_pull_branch(), for a caller that has cloned its URL already. */
#ifndef HOST_PROJECT_BRANCH_BRANCH_H
#define HOST_PROJECT_BRANCH_BRANCH_H

#include "host/project/remote/clone.h"

/* A folder on this machine; if it is that of `clone`, the branch goes on from there to its URL. */
struct branch_place {
    const char *folder;
    const struct clone *clone; /* or NULL */
    const char *name;
};

gw_code branch_check(gw_loop *loop, const struct branch_place *place, gw_error *error);
gw_code branch_pull(gw_project *project, const struct branch_place *place,
                    const gw_branch_options *options, gw_error *error);

#endif
