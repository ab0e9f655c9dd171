/* Fetching a pinned package onto this machine, and checking it. Owns nothing. */
#ifndef HOST_AGENT_INSTALL_DOWNLOAD_H
#define HOST_AGENT_INSTALL_DOWNLOAD_H

#include "host/agent/install/pins.h"
#include "host/core/loop.h"

#define TARBALL "package.tgz"

/* Puts TARBALL into an empty folder, from the registry that GANGWAY_NPM_REGISTRY names or else by
 * this machine's npm. It fails unless that has the pinned hash. */
gw_code download_package(gw_loop *loop, const struct pin *pin, const char *folder, gw_error *error);

#endif
