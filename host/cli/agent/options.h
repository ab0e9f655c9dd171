/* The options that `agent` and `run` share, read into the library's. The caller owns a plan. */
#ifndef HOST_CLI_AGENT_OPTIONS_H
#define HOST_CLI_AGENT_OPTIONS_H

#include "host/cli/base/cli.h"

/* Those that `agent` and `run` share, --detach among them. A command adds json_option itself, and
 * env_options if --env is meant for the agent. */
extern const struct option_spec agent_options[];

struct agent_plan {
    gw_agent_options options; /* the caller may set `cwd` and `env`, and add GW_AGENT_ISOLATED */
    const char *prompt;       /* or NULL */
    gw_images *images;
    const char **private_files; /* that options name, and a push must leave out; ends in NULL */

    /* private */
    char **owned;
    size_t owned_count;
    char **given_env;
    const char **variables;
    gw_tool *tools;
    const gw_tool **tool_list;
};

/* Reads the options, and the prompt from stdin if it is "-". Needs no sandbox; follow it with
 * gw_agent_check() to check the credentials too, and later gw_agent_install(). False with
 * cli->error set. Free the plan in either case. */
bool agent_plan_read(struct cli *cli, const char *prompt, struct agent_plan *plan);
/* The part of that which finds `options.credentials`. */
bool agent_plan_read_variables(struct cli *cli, struct agent_plan *plan);
void agent_plan_free(struct agent_plan *plan);

/* The flags of gw_agent_options for the way to the model's key that the command line names. */
uint64_t key_route_of(const struct cli *cli);

/* Warns if cli_sandbox() keeps this agent, or with NULL every one, from its model. */
void cli_warn_if_cut_off(struct cli *cli, const char *agent);

/* The path is for free(), and may be NULL. False with cli->error set. */
bool find_ledger(struct cli *cli, const char *box, char **path);

#endif
