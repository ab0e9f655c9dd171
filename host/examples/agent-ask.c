/* The shortest agent program: agent-ask URL PROMPT, with the bridge's token in GANGWAY_TOKEN. */
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    gw_client_options to = {.size = sizeof to, .url = argv[1], .token = getenv("GANGWAY_TOKEN")};
    gw_agent_options options = {.size = sizeof options, .approve = GW_APPROVE_ALL};
    gw_error error = {.message = "usage: agent-ask URL PROMPT"};
    gw_loop *loop = NULL;
    gw_client *client = NULL;
    gw_agent *agent = NULL;
    const gw_event *end;
    bool failed = argc != 3 || gw_loop_new(NULL, &loop, &error) ||
                  gw_connect(loop, &to, &client, &error) ||
                  gw_agent_open(client, &options, &agent, &error) ||
                  gw_agent_ask(agent, argv[2], &end, &error);
    puts(failed ? error.message : end->failed ? end->error : end->text);
    failed = failed || end->failed;
    gw_agent_close(agent);
    gw_client_free(client);
    gw_loop_free(loop);
    return failed;
}
