/* Lists a tree on the host or in the sandbox, by the same rules. Callers own everything. */
#ifndef HOST_FILES_SCAN_H
#define HOST_FILES_SCAN_H

#include "host/files/manifest.h"
#include "host/link/file_op.h"
#include "protocol/disk/walk.h"

/* Joins patterns, which end in NULL and may be NULL, into the lines that a walk takes. */
gw_code join_patterns(const char *const *patterns, struct buf *lines, gw_error *error);

/* A visitor is optional, and only the host asks it: what it says WALK_PAST of is left out. */
gw_code scan_host(gw_client *client, const struct walk *walk, struct manifest *manifest,
                  gw_error *error);
/* In two halves, so that the bridge can work while the host does. */
gw_code scan_sandbox_start(struct file_op *op, const struct walk *walk, gw_error *error);
/* Whatever the bridge sends, the result is a tree, in order, with nothing that is excluded. */
gw_code scan_sandbox_collect(struct file_op *op, const struct walk *walk, struct manifest *manifest,
                             gw_error *error);
gw_code scan_sandbox(gw_client *client, const struct walk *walk, struct manifest *manifest,
                     gw_error *error);

/* Adds to the result of a scan what `include`, which may be NULL, takes though git ignores it.
 * `scan` is the one that made it. */
typedef gw_code scan_fn(gw_client *client, const struct walk *walk, struct manifest *manifest,
                        gw_error *error);
gw_code scan_included(scan_fn *scan, gw_client *client, const struct walk *walk,
                      const char *const *include, struct manifest *manifest, gw_error *error);

/* Drops each entry whose action is ACTION_REMOVE, with all below it. */
gw_code scan_drop_marked(struct manifest *manifest, gw_error *error);

#endif
