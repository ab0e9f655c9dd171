/* Finding an agent's CLI in a sandbox, and installing the release that Gangway is tested with.
 * Callers own every buffer. */
#ifndef HOST_AGENT_INSTALL_INSTALL_H
#define HOST_AGENT_INSTALL_INSTALL_H

#include "host/agent/drivers/driver.h"
#include "host/link/client.h"

struct cli_search {
    const struct driver *driver; /* which has a release */
    const char *const *env;      /* for the search and the install; ends in NULL */
    bool pinned_only;            /* pass over a CLI of the sandbox's own */
    bool offline;                /* the sandbox is unlikely to reach a registry */

    struct buf program; /* the result */
    bool unproven;      /* it is the sandbox's own, and not the pinned release */
};

/* Takes an earlier install, else the CLI on the PATH, and else installs, logging its progress. */
gw_code install_find(gw_client *client, struct cli_search *search, gw_error *error);

#endif
