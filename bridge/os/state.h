/* The state folder: finding it, and making sure that it is ours alone. Start-up only. */
#ifndef BRIDGE_OS_STATE_H
#define BRIDGE_OS_STATE_H

#include <limits.h>

#include "protocol/base/fault.h"

/* `given`, or the default for this user, which may be written to `space`. */
const char *state_dir_or_default(const char *given, char space[PATH_MAX]);
/* Makes the folder if need be, locks it for the life of the process, and sets bridge.state_dir. */
bool state_claim(const char *dir, struct fault *fault);
/* The same with the descriptor of the bridge that this one replaces, which shares its lock. */
bool state_inherit(int fd, const char *dir, struct fault *fault);
/* The claimed folder, open. This module owns the descriptor. */
int state_folder(void);
/* Writes the path of a file in the claimed folder. False if it does not fit. */
bool state_path(char out[PATH_MAX], const char *name);

#endif
