/* The releases that Gangway is tested with, as npm and pnpm are asked for them. Owns nothing. */
#ifndef HOST_AGENT_INSTALL_PINS_H
#define HOST_AGENT_INSTALL_PINS_H

#include "host/agent/drivers/driver.h"

#define PINNED_PNPM "10.33.0"

/* A driver's release for one platform. Its package holds a native program, so Node is needed only
 * to fetch it. */
struct pin {
    const char *title, *version;
    const struct cli_package *source;
    unsigned disk_mb;  /* at the height of its install */
    char package[128]; /* as npm and pnpm take it */
    char program[128]; /* from the folder that it is installed in */
    char stem[128];    /* a registry's name for the tarball, less the ending */
};

/* `machine` is as uname has it. GW_ERR_UNSUPPORTED if there is no such release. */
gw_code pin_for(struct pin *pin, const char *agent, const char *machine, enum libc libc,
                gw_error *error);

#endif
