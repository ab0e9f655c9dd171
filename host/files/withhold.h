/* Keeps the user's secrets out of a push, where no ignore rule has. Callers own everything. */
#ifndef HOST_FILES_WITHHOLD_H
#define HOST_FILES_WITHHOLD_H

#include "host/files/scan.h"

struct withholding {
    gw_loop *loop; /* its log hears of each */
    const char *top;
    const gw_copy_options *options;
    const struct git_index *index;
    const char *prefix;
};

/* Drops from `files`, a scan of the top, the options' private files. */
gw_code withhold_secrets(const struct withholding *withholding, struct manifest *files,
                         gw_error *error);

#endif
