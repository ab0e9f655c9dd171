/* Variables that are well formed, and still not what the user meant: a `$NAME` that nothing will
 * expand, or an env file that sends the shell's key elsewhere. Each warning is given once. Both
 * functions need the env files to have been read. */
#ifndef HOST_CLI_BOX_ENV_CHECK_H
#define HOST_CLI_BOX_ENV_CHECK_H

#include "host/cli/box/state.h"

/* The files' E2B_* and GANGWAY_*. */
void env_check_settings(struct cli *cli);
/* What is about to be sent to a sandbox. False with cli->error set if nothing could run with it. */
bool env_check_sent(struct cli *cli, const struct variables *sent);

#endif
