/* A coding agent with a tool that runs on the host, and an approver.
 *
 *   agent-tool URL PROMPT [AGENT [PROGRAM]]      with the bridge's token in GANGWAY_TOKEN
 */
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A real tool would use a JSON library. */
static double number_after(const char *json, const char *key)
{
    const char *found = strstr(json, key);
    return found ? strtod(found + strlen(key), NULL) : 0;
}

/* It runs in this process, and can reach the sandbox's files and commands through `view`. */
static void add(void *user, gw_view *view, const char *input, gw_tool_call *call)
{
    (void)user;
    char sum[32];
    snprintf(sum, sizeof sum, "%g", number_after(input, "\"a\":") + number_after(input, "\"b\":"));
    const gw_write_options append = {.size = sizeof append, .flags = GW_WRITE_APPEND};
    gw_error error;
    if (gw_file_write(view, "sums.log", &append, sum, strlen(sum), &error) == GW_OK)
        gw_tool_reply(call, sum, false);
    else
        gw_tool_reply(call, error.message, true);
}

static gw_decision edits_only(void *user, const gw_event *request)
{
    (void)user;
    return strcmp(request->kind, "edit") == 0 ? GW_ALLOW : GW_DENY;
}

static gw_code show_turn(gw_agent *agent, bool *failed, gw_error *error)
{
    const gw_event *event;
    gw_code code;
    while ((code = gw_agent_next(agent, &event, GW_FOREVER, error)) == GW_OK) {
        if (event->type == GW_EVENT_TEXT)
            fputs(event->text, stdout);
        else if (event->type == GW_EVENT_TOOL_CALL)
            printf("[%s]\n", event->name);
        else if (event->type == GW_EVENT_TURN_END)
            break;
    }
    if (code == GW_OK) {
        printf("\n[%s]\n", gw_outcome_name(event->outcome));
        *failed = event->failed;
    }
    return code;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: agent-tool URL PROMPT [AGENT [PROGRAM]]\n", stderr);
        return 2;
    }
    const gw_tool adder = {
        .size = sizeof adder,
        .name = "add",
        .description = "Add two numbers",
        .input_schema = "{\"type\": \"object\", \"properties\":"
                        " {\"a\": {\"type\": \"number\"}, \"b\": {\"type\": \"number\"}}}",
        .run = add,
    };
    const gw_tool *const tools[] = {&adder, NULL};
    const gw_client_options link = {
        .size = sizeof link, .url = argv[1], .token = getenv("GANGWAY_TOKEN")};
    const gw_agent_options options = {.size = sizeof options,
                                      .agent = argv[3],
                                      .program = argc > 4 ? argv[4] : NULL,
                                      .tools = tools,
                                      .approver = edits_only};
    gw_error error;
    gw_loop *loop = NULL;
    gw_client *client = NULL;
    gw_agent *agent = NULL;
    bool failed = true;
    if (gw_loop_new(NULL, &loop, &error) || gw_connect(loop, &link, &client, &error) ||
        gw_agent_open(client, &options, &agent, &error) ||
        gw_agent_prompt(agent, argv[2], &error) || show_turn(agent, &failed, &error) ||
        gw_agent_stop(agent, &error))
        fprintf(stderr, "agent-tool: %s\n", error.message);
    gw_agent_close(agent);
    gw_client_free(client);
    gw_loop_free(loop);
    return failed;
}
