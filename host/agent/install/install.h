/* Finding an agent's CLI in a sandbox, and installing the release that Gangway is tested with.
 * Callers own every buffer. */
#ifndef HOST_AGENT_INSTALL_INSTALL_H
#define HOST_AGENT_INSTALL_INSTALL_H

#include "host/agent/drivers/driver.h"
#include "host/link/client.h"

/* What a search has done ahead of time. Starts zeroed; its owner abandons `job` in the end. */
struct head_start {
    bool is_ready; /* the pinned release is there */
    gw_job *job;   /* or the sandbox is installing it, or else NULL */
};

struct cli_search {
    const struct driver *driver; /* which has a release */
    const char *const *env;      /* for the search and the install; ends in NULL */
    bool pinned_only;            /* pass over a CLI of the sandbox's own */
    bool offline;                /* the sandbox is unlikely to reach a registry */
    gw_job *begun;               /* optional: the job of a head start, to follow */

    struct buf program; /* the result */
    bool unproven;      /* it is the sandbox's own, and not the pinned release */
};

/* Takes an earlier install, else the CLI on the PATH, and else installs, logging its progress. */
gw_code install_find(gw_client *client, struct cli_search *search, gw_error *error);
/* Sets an install going if one is needed and the sandbox can do it alone, and does not wait. */
gw_code install_begin(gw_client *client, const struct cli_search *search, struct head_start *start,
                      gw_error *error);

#endif
