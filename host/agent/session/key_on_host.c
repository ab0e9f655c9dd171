/* GW_AGENT_KEY_ON_HOST: a handle's model proxy, and what the CLI is given in place of the key. */
#include "host/agent/session/agent.h"

static bool keeps_key(const struct agent_settings *settings)
{
    uint64_t flags = settings->options.flags;
    return flags & GW_AGENT_KEY_ON_HOST && !(flags & GW_AGENT_OBSERVE);
}

static struct model_proxy_options proxy_options(const struct agent_settings *settings)
{
    const struct credentials *credentials = &settings->credentials;
    const struct model_api *api = credentials->kind->api;
    return (struct model_proxy_options){
        .session = settings->options.session,
        .api = settings->options.flags & GW_AGENT_OFFLINE ? api->relayed_offline : api->relayed,
        .upstream = credentials->base_url,
        .key_header = credentials->header,
        .key = credentials->secret,
        .more_headers = buf_text(&credentials->more_headers),
    };
}

gw_code key_check(const struct agent_settings *settings, gw_error *error)
{
    if (!keeps_key(settings))
        return GW_OK;
    const struct model_proxy_options options = proxy_options(settings);
    return model_proxy_check(&options, error);
}

gw_code key_serve(gw_agent *agent, struct json noted, gw_error *error)
{
    if (!keeps_key(&agent->settings))
        return GW_OK;
    struct model_proxy_options options = proxy_options(&agent->settings);
    options.noted = noted;
    model_proxy_stop(agent->proxy);
    return model_proxy_start(agent->client, &options, &agent->proxy, error);
}

void key_add_dummy(gw_agent *agent, struct string_list *env)
{
    const struct agent_settings *settings = &agent->settings;
    agent->launch.base_url =
        string_list_add(&agent->launch_texts, model_proxy_base_url(agent->proxy));
    env->failed |= !agent->launch.base_url;
    string_list_printf(env, "%s=%s", settings->credentials.given_as,
                       model_proxy_relay(agent->proxy)->dummy_key);
    string_list_printf(env, "%s=%s", settings->credentials.kind->api->url_variable,
                       model_proxy_base_url(agent->proxy));
}
