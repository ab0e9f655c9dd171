/* Sandboxes as the commands see them. `cli->box` owns the provider and the one sandbox that a
 * command opens or creates, until cli_disconnect(). All that return a pointer give NULL with
 * cli->error set. */
#ifndef HOST_CLI_SANDBOX_SANDBOX_H
#define HOST_CLI_SANDBOX_SANDBOX_H

#include "host/cli/base/cli.h"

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

#define PORTS_MAX 64

/* Those options, as the library takes them. It points into itself, so it must not be copied. */
struct sandbox_plan {
    gw_sandbox_options options;
    gw_network_policy policy;
    uint16_t ports[PORTS_MAX];
    char **env;
};

/* Fills a zeroed plan, which must be freed either way. False with cli->error set. */
bool sandbox_plan_read(struct cli *cli, struct sandbox_plan *plan);
void sandbox_plan_free(struct sandbox_plan *plan);
/* Creates one with those options and GW_SANDBOX_* `flags`, and catches signals from then on. */
gw_sandbox *cli_create_sandbox(struct cli *cli, const char *name, uint32_t flags);

/* ---- sandbox_reach.c ---- */

/* Warns if cli_sandbox() keeps this agent, or with NULL every one, from its model. */
void cli_warn_if_cut_off(struct cli *cli, const char *agent);

/* ---- sandbox_standby.c ---- */

/* Keeps cli_sandbox() from expiring while our output is blocked. cli_connect() does this. */
struct standby *standby_start(struct cli *cli);
/* Takes NULL. */
void standby_stop(struct standby *standby);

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

#endif
