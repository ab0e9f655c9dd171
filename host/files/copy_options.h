/* Reading a caller's gw_copy_options, so that its callbacks run under the loop's rules. */
#ifndef HOST_FILES_COPY_OPTIONS_H
#define HOST_FILES_COPY_OPTIONS_H

#include "host/link/client.h"

/* The caller's own callbacks. Set the first two, and keep it for as long as the options. */
struct copy_callbacks {
    gw_view *view;
    const gw_project *project; /* that the call works on, or NULL */
    gw_copy_options given;
};

gw_code copy_options_read(gw_copy_options *options, struct copy_callbacks *callbacks,
                          const gw_copy_options *given, gw_error *error);

#endif
