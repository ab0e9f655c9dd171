/* A pull that brings what it can and may, and leaves the rest for later. Callers own everything. */
#ifndef HOST_PROJECT_PULL_H
#define HOST_PROJECT_PULL_H

#include "host/project/project.h"

struct pull_filter {
    /* Gives ACTION_REMOVE to each of the `changes` to `shared` that is not to be made. */
    gw_code (*sift)(struct pull_filter *filter, const struct manifest *shared,
                    struct manifest *changes, gw_error *error);
    /* True if `sift` judges that file by its content, so that no other content may come. */
    bool (*has_read)(const char *path);
};

/* With a filter, a conflict is reported and passed over. GW_ERR_CONFLICT then means that a file
 * changed during the download, and that another try will get further. */
gw_code pull_through(gw_project *project, const char *to, const gw_copy_options *options,
                     struct pull_filter *filter, gw_error *error);

#endif
