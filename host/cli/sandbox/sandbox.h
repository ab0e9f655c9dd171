/* What other commands take from those for sandboxes. All that return a pointer give NULL with
 * cli->error set. */
#ifndef HOST_CLI_SANDBOX_SANDBOX_H
#define HOST_CLI_SANDBOX_SANDBOX_H

#include "host/cli/box/box.h"

/* ---- create.c ---- */

/* The options of `new`, other than env_options, which a command must list too. */
#define SANDBOX_HEADING "Sandbox" /* of the options that only making one can follow */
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

/* ---- link.c ---- */

/* Appends the one string from which `gangway link` gets a bridge's URL, headers and token. */
void invitation_write(struct buf *out, const gw_endpoint *bridge, const char *token);

#endif
