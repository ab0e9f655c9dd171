/* The functions and options behind the table in access.c. */
#ifndef HOST_CLI_ACCESS_COMMANDS_H
#define HOST_CLI_ACCESS_COMMANDS_H

#include "host/cli/sandbox_commands.h"

/* forward.c */
extern const struct option_spec forward_options[];
int command_forward(struct cli *cli);

#endif
