/* The warning for a network policy that keeps an agent from its model. */
#include "host/cli/agent/options.h"
#include "host/cli/box/box.h"

void cli_warn_if_cut_off(struct cli *cli, const char *agent)
{
    struct agent_plan plan = {0};
    gw_error why;
    plan.options =
        (gw_agent_options){.size = sizeof plan.options,
                           .agent = agent,
                           .flags = cli_has(cli, "key-on-host") ? GW_AGENT_KEY_ON_HOST : 0};
    if (cli_sandbox(cli) && agent_plan_read_variables(cli, &plan) &&
        gw_check_model_reach(cli_sandbox(cli), &plan.options, &why))
        cli_say("%s", why.message);
    agent_plan_free(&plan);
}
