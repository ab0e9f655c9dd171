/* Walks a tree beside what its last walk saw. That baseline is a file without a name, which is read
 * as the next is written, so a tree of any size costs little memory. It blocks. The caller owns the
 * baseline. */
#ifndef BRIDGE_FILES_RESCAN_H
#define BRIDGE_FILES_RESCAN_H

#include "protocol/disk/walk.h"

/* Takes each name that is or was no directory; NULL stands where it is not. False ends the scan. */
typedef bool rescan_fn(void *user, const struct entry *was, const struct entry *now);

/* For a walk with `shows_left_out`. */
static inline bool was_left_out(const struct entry *entry)
{
    return entry && entry->action == ACTION_SETTLE;
}

/* `*baseline` is -1 at first, and is replaced if all goes well. No .git is looked into. */
bool rescan(int *baseline, struct walk walk, rescan_fn *each, void *user, struct fault *fault);

#endif
