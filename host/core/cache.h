/* Where this user's copies of the agents' CLIs are kept, and where a sandbox may see them.
 * Owns nothing. */
#ifndef HOST_CORE_CACHE_H
#define HOST_CORE_CACHE_H

#include <limits.h>

#include "host/core/error.h"

#define CACHED_CLIS "clis"              /* in the cache: a folder for each package */
#define SHARED_CLIS "/run/gangway/clis" /* the same, in a sandbox that shares it */

/* Makes a folder in gangway/ of the XDG cache directory, and gives its real path. */
gw_code cache_folder(const char *name, char path[PATH_MAX], gw_error *error);

#endif
