/* The functions and options behind the table in access.c. */
#ifndef HOST_CLI_ACCESS_ACCESS_COMMANDS_H
#define HOST_CLI_ACCESS_ACCESS_COMMANDS_H

#include "host/cli/sandbox/sandbox.h"

/* forward.c */
extern const struct option_spec forward_options[];
int command_forward(struct cli *cli);

/* share.c */
extern const struct option_spec share_options[];
int command_share(struct cli *cli);

/* token.c */
extern const struct option_spec token_options[];
int command_token(struct cli *cli);

/* bridge_log.c */
extern const struct option_spec bridge_log_options[];
int command_bridge_log(struct cli *cli);

#endif
