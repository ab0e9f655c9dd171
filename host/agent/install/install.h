/* Finding an agent's CLI in a sandbox, and installing the release that Gangway is tested with.
 * Callers own every buffer. */
#ifndef HOST_AGENT_INSTALL_INSTALL_H
#define HOST_AGENT_INSTALL_INSTALL_H

#include "host/agent/drivers/driver.h"
#include "host/link/client.h"

/* ---- The pinned releases (pins.c) ---- */

#define PINNED_PNPM "10.33.0"

/* A driver's release for one platform. Its package holds a native program, so Node is needed only
 * to fetch it. */
struct pin {
    const char *title, *version;
    unsigned disk_mb;  /* at the height of its install */
    char package[128]; /* as npm and pnpm take it */
    char program[128]; /* from the folder that it is installed in */
};

/* `machine` is as uname has it. GW_ERR_UNSUPPORTED if there is no such release. */
gw_code pin_for(struct pin *pin, const char *agent, const char *machine, bool musl,
                gw_error *error);

/* ---- In a sandbox (install.c) ---- */

struct cli_search {
    const struct driver *driver; /* which has a release */
    const char *const *env;      /* for the search and the install; ends in NULL */
    bool pinned_only;            /* pass over a CLI of the sandbox's own */

    struct buf program; /* the result */
    bool unproven;      /* it is the sandbox's own, and not the pinned release */
};

/* Takes an earlier install, else the CLI on the PATH, and else installs, logging its progress. */
gw_code install_find(gw_client *client, struct cli_search *search, gw_error *error);

#endif
