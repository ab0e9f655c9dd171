/* From BOX on the command line to a sandbox and its client. `cli->box` owns the provider and the
 * one sandbox that a command opens or creates, until cli_disconnect(). All that return a pointer
 * give NULL with cli->error set. */
#ifndef BOX_BOX_H
#define BOX_BOX_H

#include "host/cli/box/env.h"

bool is_bridge_url(const char *box);
/* The link to BOX, a sandbox's name or a bridge's URL. main.c calls cli_disconnect() when the
 * command returns. */
gw_client *cli_connect(struct cli *cli, const char *box);
void cli_disconnect(struct cli *cli);

/* Set up from the environment, --env-file, --give-up and --ping. */
gw_provider *cli_provider(struct cli *cli);
/* The sandbox of this name, not yet connected. */
gw_sandbox *cli_open_sandbox(struct cli *cli, const char *name);
/* For the arguments BOX [JOB]: the name of a task that runs by --in is replaced by its sandbox's,
 * and JOB defaults to its latest. Any other BOX stays. False with cli->error set. */
bool cli_follow_guest(struct cli *cli);
/* The one that was opened, connected to or created; NULL, without an error, if BOX was a URL. */
gw_sandbox *cli_sandbox(const struct cli *cli);
/* Hands a sandbox to `cli->box`, which closes the one before it. */
void cli_hold_sandbox(struct cli *cli, gw_sandbox *sandbox);
/* GANGWAY_TOKEN, which goes with a bridge's URL. */
const char *cli_bridge_token(struct cli *cli);

/* The settings of cli_provider(). */
gw_provider_options box_provider_options(struct cli *cli);
/* One that the caller owns, with those settings. */
gw_provider *box_new_provider(struct cli *cli, gw_loop *loop);

/* ---- standby.c ---- */

/* Keeps cli_sandbox() from expiring while our output is blocked. cli_connect() does this. */
struct standby *standby_start(struct cli *cli);
/* Takes NULL. */
void standby_stop(struct standby *standby);

#endif
