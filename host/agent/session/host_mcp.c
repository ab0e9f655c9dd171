/* A handle's MCP proxy: for the servers that run on the host, and for host tools that go by MCP. */
#include "host/agent/drivers/shared/lines.h"
#include "host/agent/session/agent.h"

static const gw_tool *const *served_tools(const struct agent_settings *settings)
{
    return settings->driver->abilities & CALLS_HOST_BY_MCP ? settings->options.tools : NULL;
}

bool host_mcp_is_wanted(const gw_agent *agent)
{
    return agent->settings.host_mcp.count || served_tools(&agent->settings);
}

static const char *hand_on(struct mcp_tools *tools, struct buf *line)
{
    gw_agent *agent = CONTAINER_OF(tools, gw_agent, mcp_tools);
    if (agent_is_running(agent))
        return agent_post(agent, NULL, line, NULL) ? "the host could not take the call" : NULL;
    buf_free(line);
    return "the agent has ended";
}

gw_code host_mcp_serve(gw_agent *agent, struct json noted, gw_error *error)
{
    const struct agent_settings *settings = &agent->settings;
    mcp_proxy_stop(agent->mcp_proxy);
    agent->mcp_proxy = NULL;
    if (!agent_is_consumer(agent) || !(mcp_proxy_is_among(noted) || host_mcp_is_wanted(agent)))
        return GW_OK;
    agent->mcp_tools = (struct mcp_tools){.list = served_tools(settings), .hand_on = hand_on};
    list_init(&agent->mcp_tools.waiting);
    return mcp_proxy_start(agent->client, settings->options.session, noted, &settings->host_mcp,
                           &agent->mcp_tools, &agent->mcp_proxy, error);
}

void host_mcp_hear(gw_agent *agent, bool turn_has_ended)
{
    struct conversation *talk = agent->talk;
    if (agent->mcp_proxy && talk->is_host_result)
        mcp_tools_answer(&agent->mcp_tools, &talk->json);
    talk->is_host_result = false;
    if (agent->mcp_proxy && turn_has_ended && !agent_is_behind(agent))
        mcp_tools_abandon(&agent->mcp_tools);
}

gw_code host_mcp_list(gw_agent *agent, gw_error *error)
{
    const char *own = agent->launch.mcp_servers = agent->settings.options.mcp_servers;
    if (!agent->mcp_proxy)
        return GW_OK;
    struct json_doc doc = {0};
    struct buf all = {0};
    json_open_object(&all, NULL);
    JSON_EACH_MEMBER (name, parse_own(&doc, own, &all))
        json_put_value(&all, json_text(name), json_next(name));
    mcp_proxy_put_servers(agent->mcp_proxy, &all);
    json_close_object(&all);
    agent->launch.mcp_servers = all.failed ? NULL : string_list_add(&agent->launch_texts, all.data);
    json_doc_free(&doc);
    buf_free(&all);
    return agent->launch.mcp_servers ? GW_OK : fail_no_memory(error);
}
