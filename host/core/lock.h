/* Taking turns with other processes and threads, without holding up the loop. */
#ifndef HOST_CORE_LOCK_H
#define HOST_CORE_LOCK_H

#include "host/core/loop.h"

/* Waits for a folder's lock, and logs `waiting`, unless NULL, if there is a wait. The caller owns
 * `*fd`, which is -1 after a failure, and closes it to let go. */
gw_code lock_folder(gw_loop *loop, const char *path, const char *waiting, int *fd, gw_error *error);

#endif
