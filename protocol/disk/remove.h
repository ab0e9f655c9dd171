/* Removing a tree. It is apart from disk.h because it is built on the walk, which is built on that.
 * Owns nothing. */
#ifndef PROTOCOL_DISK_REMOVE_H
#define PROTOCOL_DISK_REMOVE_H

#include "protocol/base/fault.h"

/* Removes `path` and all below it, following no symlink. It stops at the first that will not go. */
bool remove_tree(const char *path, struct fault *fault);

#endif
