/* gw_agent_options.host_mcp_servers: a handle's MCP proxy, and the servers that its CLI is told of.
 */
#include "host/agent/drivers/shared/lines.h"
#include "host/agent/session/agent.h"

gw_code host_mcp_serve(gw_agent *agent, struct json noted, gw_error *error)
{
    const struct agent_settings *settings = &agent->settings;
    mcp_proxy_stop(agent->mcp_proxy);
    agent->mcp_proxy = NULL;
    if (!agent_is_consumer(agent) || !(mcp_proxy_is_among(noted) || settings->host_mcp.count))
        return GW_OK;
    return mcp_proxy_start(agent->client, settings->options.session, noted, &settings->host_mcp,
                           &agent->mcp_proxy, error);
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
