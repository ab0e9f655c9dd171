/* Supplying a CLI's package from the host, which downloads it once and keeps it unpacked in its
 * cache. Any number of processes may share that. The caller owns `*path`. */
#ifndef HOST_AGENT_INSTALL_SUPPLY_H
#define HOST_AGENT_INSTALL_SUPPLY_H

#include "host/agent/install/pins.h"
#include "host/link/client.h"

/* Gives the package's path in the sandbox: in the cache if that is shared, or else a copy's beside
 * `folder`. GW_ERR_SETUP if the host cannot get it. */
gw_code supply(gw_client *client, const struct pin *pin, const char *folder, char **path,
               gw_error *error);

#endif
