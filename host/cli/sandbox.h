/* Sandboxes as the commands see them. `cli->box` owns the provider and the one sandbox that a
 * command opens or creates, until cli_disconnect(). All that return a pointer give NULL with
 * cli->error set. */
#ifndef HOST_CLI_SANDBOX_H
#define HOST_CLI_SANDBOX_H

#include "host/cli/cli.h"

/* ---- box.c ---- */

/* Set up from the environment, --env-file, --give-up and --ping. */
gw_provider *cli_provider(struct cli *cli);
/* The sandbox of this name, not yet connected. */
gw_sandbox *cli_open_sandbox(struct cli *cli, const char *name);
/* The one that was opened, connected to or created; NULL, without an error, if BOX was a URL. */
gw_sandbox *cli_sandbox(const struct cli *cli);
/* Hands a sandbox to `cli->box`, which closes the one before it. */
void cli_hold_sandbox(struct cli *cli, gw_sandbox *sandbox);
/* GANGWAY_TOKEN, which goes with a bridge's URL. */
const char *cli_bridge_token(struct cli *cli);

/* ---- sandbox_show.c ---- */

/* For --detach and the like: says on stderr when cli_sandbox() expires, if it does. */
void cli_say_deadline(struct cli *cli);

/* ---- sandbox_create.c ---- */

/* The options of `new`, other than env_options, which a command must list too. */
extern const struct option_spec create_options[];

/* Destroyed by cli_disconnect() unless gw_sandbox_keep() was called. */
#define CREATE_TEMPORARY 0x1u
/* It is known now that it will be kept, so it pauses at expiry as one from `new` does. */
#define CREATE_TO_KEEP 0x2u
/* The caller runs cli_list(cli, "setup") itself. */
#define CREATE_WITHOUT_SETUP 0x4u
/* The caller calls cli_apply_network() when the time has come. */
#define CREATE_WITHOUT_NETWORK 0x8u
/* Wait for a turn at E2B's concurrency cap, for an hour unless --queue says otherwise. */
#define CREATE_QUEUED 0x10u

/* Creates a sandbox, with a random name if `name` is NULL, and catches signals from then on. */
gw_sandbox *cli_create_sandbox(struct cli *cli, const char *name, unsigned flags);
/* Applies --allow and --deny to cli_sandbox(), if either was given. */
gw_code cli_apply_network(struct cli *cli);

/* ---- sandbox_reach.c ---- */

/* Warns if cli_sandbox() keeps this agent, or with NULL every one, from its model. */
void cli_warn_if_cut_off(struct cli *cli, const char *agent);

/* ---- sandbox_standby.c ---- */

/* Renews the lease of cli_sandbox(), which is on E2B, whenever the command itself is held up.
 * cli_connect() does this by itself, unless the sandbox is temporary. */
struct standby *standby_start(struct cli *cli);
/* Takes NULL. If the sandbox is to be kept, it waits for a renewal that is on its way, which could
 * otherwise arrive late and shorten the lifetime. */
void standby_stop(struct standby *standby, bool is_kept);

/* ---- sandbox_link.c ---- */

/* Appends the one string from which `gangway link` gets a bridge's URL, headers and token. */
void invitation_write(struct buf *out, const gw_endpoint *bridge, const char *token);

/* ---- env.c ---- */

/* --env-file alone, for a command that sends no variables but may need a key. */
extern const struct option_spec settings_option[];

/* A variable as --env-file sets it, or else as the environment does; NULL if it is unset or empty,
 * or if a file cannot be read, which cli_env() and cli_provider() report. It lives until
 * cli_disconnect(). */
const char *cli_setting(struct cli *cli, const char *name);
/* Keeps these names, a lasting list that ends in NULL, out of cli_env() and so out of a sandbox
 * that is created afterwards. */
void cli_withhold(struct cli *cli, const char *const *names);

#endif
