/* What the caller has a box see of this machine, and where its home lies. All of it is settled
 * once, and kept in the sandbox's `saved`. */
#ifndef HOST_SANDBOX_BWRAP_MOUNTS_H
#define HOST_SANDBOX_BWRAP_MOUNTS_H

#include "host/sandbox/handle.h"

#define BOX_OWN "/run/gangway" /* in a box: the bridge, its state and the CLIs */

/* Its strings are borrowed. */
struct mount {
    const char *source; /* a real path of this machine */
    const char *place;  /* in the box */
    bool is_writable;
};

size_t mounts_count(const struct saved *saved);
struct mount mounts_get(const struct saved *saved, size_t index);
bool mounts_are_complete(const struct saved *saved);

/* Notes the mounts, the home and the working directory. */
gw_code mounts_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);

/* What follows `top` in `path`: "" or "/...". NULL unless the path is that folder or lies in it. */
const char *path_below(const char *path, const char *top);

#endif
