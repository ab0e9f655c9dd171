/* What a copy of a tree must leave alone on the side that it writes to. Callers own everything. */
#ifndef HOST_FILES_SPARE_H
#define HOST_FILES_SPARE_H

#include "host/files/scan.h"

struct sparing {
    gw_client *client; /* its log hears of what was spared */
    const char *host_top, *sandbox_top;
    struct manifest *host, *sandbox; /* the scans; what is spared is dropped from both */
    bool upward, deletes;
};

/* Each side scans by its own ignore rules, so what one lacks may only be hidden. That is neither
 * replaced nor taken for deleted. */
gw_code spare_ignored(const struct sparing *sparing, gw_error *error);
/* A .git that a push made and the user's own are not alike, and neither may replace the other. */
gw_code spare_repositories(const struct sparing *sparing, gw_error *error);

#endif
