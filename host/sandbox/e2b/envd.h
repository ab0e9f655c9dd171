/* envd, E2B's daemon in every sandbox. Gangway needs it only until the bridge runs, and so only to
 * write a file and to run a script. The caller owns a script's `out` and `err`. */
#ifndef HOST_SANDBOX_E2B_ENVD_H
#define HOST_SANDBOX_E2B_ENVD_H

#include "host/sandbox/handle.h"

/* The file's mode cannot be set. */
gw_code envd_write(gw_sandbox *sandbox, const char *path, const void *data, size_t len,
                   gw_error *error);

struct script {
    const char *text;
    const char *const *args; /* $1 and on, or NULL */
    bool login;              /* in a login shell; it may leave processes running */
    bool once;               /* it must not run twice, and has no time limit */

    int status;
    struct buf out, err; /* the last few KiB of each */
};

/* GW_OK means that it ran to an end, whatever its status. envd logs the script and its arguments.
 */
gw_code envd_run(gw_sandbox *sandbox, struct script *script, gw_error *error);
void script_free(struct script *script);

#endif
