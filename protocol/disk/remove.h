/* Removing a tree. It is apart from disk.h because it is built on the walk, which is built on that.
 * Owns nothing. */
#ifndef PROTOCOL_DISK_REMOVE_H
#define PROTOCOL_DISK_REMOVE_H

#include "protocol/base/fault.h"

/* Removes `path` and all below it, following no symlink. It stops at the first that will not go. */
bool remove_tree(const char *path, struct fault *fault);
/* The same for a tree of ours in which others have worked. It makes directories writable, as those
 * of package caches often are not, enters no other device, and removes all that it can. */
bool remove_own_tree(const char *path, struct fault *fault);

#endif
