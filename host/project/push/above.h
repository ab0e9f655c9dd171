/* What a folder needs from the directories above it in its repository: the instructions and
 * settings that an agent, or git, looks for on the way up. Callers own everything. */
#ifndef HOST_PROJECT_PUSH_ABOVE_H
#define HOST_PROJECT_PUSH_ABOVE_H

#include "host/files/scan.h"

/* `files` is the result of `walk`, whose lineage has a prefix. Makes it a list that starts at the
 * repository's top, with those things added. What git ignores, or the walk excludes, stays out. */
gw_code add_what_is_above(gw_client *client, const struct walk *walk, struct manifest *files,
                          gw_error *error);

#endif
