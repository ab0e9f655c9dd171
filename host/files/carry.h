/* Carries out a list of steps, moving the content of files across the link in one stream.
 * Callers own everything. */
#ifndef HOST_FILES_CARRY_H
#define HOST_FILES_CARRY_H

#include "host/files/conduit.h"
#include "host/files/manifest.h"
#include "protocol/files/tree.h"

struct carrying {
    gw_client *client;
    const char *from, *to; /* the tops of the two trees */
    const char *name;      /* optional: if `to` exists, the top is this name inside it */
    const struct manifest *steps;
    const gw_copy_options *options;
    struct tree_guard *guard; /* optional, and only downward */
};

/* `made` may be NULL, or gets what was made outside .git as it was sent, with digests. */
gw_code carry_up(const struct carrying *carrying, struct manifest *made, gw_error *error);
/* Takes nothing from the bridge but the content of the files that the steps name. */
gw_code carry_down(const struct carrying *carrying, gw_error *error);

/* Asks what each of `wanted` under `top` is now, with a digest if it is a file, and adds the
 * answers to `found` in the same order. */
gw_code fetch_digests(gw_client *client, const char *top, const struct manifest *wanted,
                      struct manifest *found, gw_error *error);

#endif
