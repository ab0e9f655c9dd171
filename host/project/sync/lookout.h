/* What only a look at the user's folder can tell about the places that the agent must not write:
 * where guarded names lead by symlinks, what git's settings run, and what is kept out of the sync.
 * A lookout starts zeroed, and owns its memory. */
#ifndef HOST_PROJECT_SYNC_LOOKOUT_H
#define HOST_PROJECT_SYNC_LOOKOUT_H

#include "host/project/sync/names.h"
#include "host/project/sync/sync.h"

struct lookout {
    struct opinions guarded, installed, ways;
    struct manifest files;  /* that belong in the sandbox */
    struct manifest hidden; /* what else lies in their directories */
    /* Folded paths from the folder. All in a place is run unasked, and a symlink at one of the
     * passages would move such a place. */
    struct string_list places, passages;
};

gw_code lookout_take(struct lookout *lookout, const gw_sync *sync, gw_error *error);
void lookout_free(struct lookout *lookout);

#endif
