/* What `gangway agent` shares with the commands on a session that exists. Owns nothing. */
#ifndef HOST_CLI_AGENT_SESSION_H
#define HOST_CLI_AGENT_SESSION_H

#include "host/cli/base/cli.h"

/* The GW_AGENT_* flags that describe the sandbox that cli_connect() found. */
uint64_t flags_of_sandbox(struct cli *cli);

#endif
