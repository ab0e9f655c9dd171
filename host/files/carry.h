/* Carries out a list of steps, moving the content of files across the link in one stream.
 * Callers own everything. */
#ifndef HOST_FILES_CARRY_H
#define HOST_FILES_CARRY_H

#include "host/files/manifest.h"
#include "host/link/file_op.h"
#include "protocol/disk/tree.h"

/* Files that go up with a tree, though they are not in it here. Starts zeroed, and owns its memory.
 */
struct extras {
    struct manifest entries; /* a file's target is the path that it is read from, or else "" */
    struct buf contents;     /* of those without one, end to end */
};

/* `from` is followed if it is a symlink, and skipped unless it leads to a regular file. */
bool extras_copy(struct extras *extras, const char *path, const char *from, struct fault *fault);
/* A directory, if `content` is NULL. */
bool extras_write(struct extras *extras, const char *path, const struct buf *content,
                  struct fault *fault);
void extras_free(struct extras *extras);

struct carrying {
    gw_client *client;
    const char *from, *to; /* the tops of the two trees */
    const char *name;      /* optional: if `to` exists, the top is this name inside it */
    const struct manifest *steps;
    const gw_copy_options *options;
    struct tree_guard *guard; /* optional, and only downward */
    /* Only upward: files are dated by the sandbox's clock, and what is there gives way only if a
     * step without an action has just described it. Else it fails with GW_ERR_CONFLICT. */
    bool edits;
};

/* `extras` and `made` may be NULL. `made` gets what steps made outside .git, as sent, with digests.
 */
gw_code carry_up(const struct carrying *carrying, const struct extras *extras,
                 struct manifest *made, gw_error *error);
/* Takes nothing from the bridge but the content of the files that the steps name. */
gw_code carry_down(const struct carrying *carrying, gw_error *error);

/* Asks what each of `wanted` under `top` is now, with a digest if it is a file, and adds the
 * answers to `found` in the same order. */
gw_code fetch_digests(gw_client *client, const char *top, const struct manifest *wanted,
                      struct manifest *found, gw_error *error);

#endif
