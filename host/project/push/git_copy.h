/* Makes the .git that a sandbox gets: a plain repository that stands alone, whatever the layout
 * here. It is built from a list of what may go, so no credential, hook or log of the user's does.
 * Callers own everything. */
#ifndef HOST_PROJECT_PUSH_GIT_COPY_H
#define HOST_PROJECT_PUSH_GIT_COPY_H

#include "host/files/carry.h"
#include "host/files/git/repository.h"

struct git_copying {
    gw_client *client;
    const char *top;              /* of the tree, on the host */
    const char *folder;           /* the part of the tree that was asked for; "" for all */
    const struct manifest *files; /* all that goes; what is tracked and stays is hidden from git */
    const struct repository *repository;
    const struct repository *lender; /* optional: one already copied, with the same objects */
};

gw_code git_copy(const struct git_copying *copying, struct extras *extras, gw_error *error);

/* Its two files that are written afresh (git_copy_config.c and git_copy_index.c). */
void git_copy_config(const struct git_config *config, struct buf *out);
void git_copy_index(const struct git_copying *copying, struct buf *out);

#endif
