/* `gangway acp`, for the table of the agents' commands. Owns nothing. */
#ifndef HOST_CLI_AGENT_ACP_H
#define HOST_CLI_AGENT_ACP_H

#include "host/cli/base/cli.h"

extern const struct option_spec acp_options[];
/* The options of `agent` that are the editor's business. */
extern const char *const acp_lacks[];

int acp_command(struct cli *cli);

#endif
