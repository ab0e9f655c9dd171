/* What the debugging commands share, and lend to `run`. Callers own what they are given. */
#ifndef HOST_CLI_DEBUG_DEBUG_H
#define HOST_CLI_DEBUG_DEBUG_H

#include "host/cli/base/cli.h"

/* ---- debug_secrets.c ---- */

/* --mask. */
extern const struct option_spec mask_options[];

/* The secrets that this process knows: the values of variables whose names suggest one, in its
 * environment and in --env and --env-file; those that --mask names; and the tokens of the sandbox
 * that is open, so call cli_connect() first. The list ends in NULL, and is for cli_secrets_free().
 * NULL with cli->error set. */
char **cli_secrets(struct cli *cli);
void cli_secrets_free(char **secrets);

/* ---- debug.c ---- */

/* Opens BOX|FILE, and sets one of the two. A word that could be either is a sandbox if there is one
 * of that name, since a file may have come from there. False with cli->error set. */
bool open_box_or_file(struct cli *cli, gw_client **client, gw_recording **recording);

/* ---- why.c, replay.c and inspect.c ---- */

extern const struct option_spec replay_options[], inspect_options[];
int why_command(struct cli *cli);
int replay_command(struct cli *cli);
int inspect_command(struct cli *cli);

#endif
