/* The warning for a network policy that keeps an agent from its model. */
#include <stdlib.h>

#include "host/cli/agent/options.h"
#include "host/cli/box/box.h"

void cli_warn_if_cut_off(struct cli *cli, const char *agent)
{
    struct agent_plan plan = {0};
    gw_sandbox *sandbox = cli_sandbox(cli);
    gw_error why;
    char *ledger;
    if (!sandbox || !find_ledger(cli, gw_sandbox_describe(sandbox)->name, &ledger))
        return;
    plan.options = (gw_agent_options){
        .size = sizeof plan.options, .agent = agent, .flags = key_route_of(cli), .ledger = ledger};
    if (agent_plan_read_variables(cli, &plan) && gw_check_model_reach(sandbox, &plan.options, &why))
        cli_say("%s", why.message);
    agent_plan_free(&plan);
    free(ledger);
}
