/* GW_AGENT_KEY_ON_HOST: a handle's model proxy, and what the CLI is given in place of the key. */
#include "host/agent/session/agent.h"

static bool keeps_key(const struct settings *settings)
{
    uint64_t flags = settings->options.flags;
    return flags & GW_AGENT_KEY_ON_HOST && !(flags & GW_AGENT_OBSERVE);
}

static const struct model_api *api_of(const struct settings *settings)
{
    if (settings->driver != &codex_driver)
        return &anthropic_api;
    return settings->options.flags & GW_AGENT_OFFLINE ? &openai_api : &openai_api_with_search;
}

static struct model_proxy_options proxy_options(const struct settings *settings)
{
    const struct credentials *credentials = &settings->credentials;
    return (struct model_proxy_options){
        .session = settings->options.session,
        .api = api_of(settings),
        .upstream = credentials->base_url,
        .key_header = credentials->header,
        .key = credentials->secret,
        .more_headers = buf_text(&credentials->more_headers),
    };
}

gw_code key_check(const struct settings *settings, gw_error *error)
{
    const struct model_proxy_options options = proxy_options(settings);
    return keeps_key(settings) ? model_proxy_check(&options, error) : GW_OK;
}

gw_code key_serve(gw_agent *agent, gw_error *error)
{
    const struct model_proxy_options options = proxy_options(&agent->settings);
    if (!keeps_key(&agent->settings))
        return GW_OK;
    model_proxy_stop(agent->proxy);
    return model_proxy_start(agent->client, &options, &agent->proxy, error);
}

void key_add_dummy(gw_agent *agent, struct string_list *env)
{
    const struct settings *settings = &agent->settings;
    agent->launch.base_url =
        string_list_add(&agent->launch_texts, model_proxy_base_url(agent->proxy));
    env->failed |= !agent->launch.base_url;
    string_list_printf(env, "%s=%s", settings->credentials.given_as,
                       model_proxy_dummy_key(agent->proxy));
    string_list_printf(env, "%s=%s",
                       settings->driver == &codex_driver ? "OPENAI_BASE_URL" : "ANTHROPIC_BASE_URL",
                       model_proxy_base_url(agent->proxy));
}
