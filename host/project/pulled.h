/* What pulls have brought into one directory on the host, and syncs have sent from it. The note
 * lies in the sandbox. It is written before anything changes, and so holds however that work ends.
 * A note starts zeroed; the caller owns it, and frees it whatever happens. */
#ifndef HOST_PROJECT_PULLED_H
#define HOST_PROJECT_PULLED_H

#include "host/project/project.h"
#include "protocol/disk/tree.h"

struct pulled {
    struct manifest shared; /* what the directory and the result last both held */
    bool is_stale;          /* the note in the sandbox says less than this one */
    /* When a sync last compared the directory's files with `shared`, in nanoseconds by the host's
     * clock; or 0. */
    uint64_t compared_at;

    /* private */
    struct buf path;
};

/* Warns if `to`, which `tree` has open, is not the directory that was pushed. */
gw_code pulled_load(struct pulled *pulled, const gw_project *project, const char *to,
                    struct tree *tree, gw_error *error);
/* `pending` are the changes that are about to be made on the host, or if `upward` in the sandbox.
 */
gw_code pulled_save(const struct pulled *pulled, const gw_project *project,
                    const struct manifest *pending, bool upward, gw_error *error);
void pulled_free(struct pulled *pulled);

#endif
