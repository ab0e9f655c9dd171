/* Has Claude Code do one task in a new E2B sandbox: agent-in-sandbox PROMPT
 *
 * It needs E2B_API_KEY and ANTHROPIC_API_KEY. */
#include <gangway.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    gw_sandbox_options box = {.size = sizeof box, .flags = GW_SANDBOX_TEMPORARY};
    gw_agent_options claude = {.size = sizeof claude, .approve = GW_APPROVE_ALL};
    gw_error error = {.message = "usage: agent-in-sandbox PROMPT"};
    gw_loop *loop = NULL;
    gw_provider *provider = NULL;
    gw_sandbox *sandbox = NULL;
    gw_client *client;
    gw_agent *agent = NULL;
    const gw_event *end;

    bool failed = argc != 2 || gw_loop_new(NULL, &loop, &error) ||
                  gw_provider_new(loop, NULL, &provider, &error) ||
                  gw_sandbox_create(provider, &box, &sandbox, &error) ||
                  gw_sandbox_client(sandbox, &client, &error) ||
                  gw_agent_open(client, &claude, &agent, &error) ||
                  gw_agent_ask(agent, argv[1], &end, &error);
    (void)puts(failed ? error.message : end->failed ? end->error : end->text);
    failed = failed || end->failed;

    gw_agent_close(agent);
    gw_sandbox_close(sandbox); /* it is temporary, so this destroys it */
    gw_provider_free(provider);
    gw_loop_free(loop);
    return failed;
}
