/* Chooses what a patch holds, so that `git apply` takes it.
 *
 * git applies a patch not to the bytes on disk, but to what it would store of them. In text it
 * allows for line ends by itself. What `ident` and `working-tree-encoding` do is done here first.
 * What cannot be foreseen, such as the work of a filter on the user's machine, is left out, and
 * named in a warning. The caller owns everything. */
#ifndef HOST_PROJECT_PATCH_CONTENTS_H
#define HOST_PROJECT_PATCH_CONTENTS_H

#include "host/project/project.h"

/* Starts zeroed. */
struct patch_contents {
    struct buf index; /* for `git update-index -z --index-info`: old files under a/, new under b/ */
    size_t left_out;
};

/* From git's tree `base`, or with "" the push, to `snapshot`, which is git's copy of `tree`. That
 * may be NULL. */
gw_code patch_choose(const gw_project *project, const char *base, const struct manifest *tree,
                     const char *snapshot, struct patch_contents *contents, gw_error *error);

/* True of a name that no tree of git's may hold. */
bool git_refuses_name(const char *path, bool is_symlink);

#endif
