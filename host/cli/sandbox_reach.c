/* Whether a network policy lets an agent reach its model. */
#include <string.h>

#include "host/cli/sandbox.h"

static const struct model_api {
    const char *agent, *url_variable, *default_host;
} model_apis[] = {
    {"claude", "ANTHROPIC_BASE_URL", "api.anthropic.com"},
    {"codex", "OPENAI_BASE_URL", "api.openai.com"},
};

static const char *agents_setting(struct cli *cli, const char *name)
{
    const char *value = cli_setting(cli, name);
    size_t len = strlen(name);
    for (const char *const *given = cli_list(cli, "env"); *given; given++)
        if (strncmp(*given, name, len) == 0 && (*given)[len] == '=')
            value = *given + len + 1;
    return value;
}

/* These lead to hosts that are not known here. */
static bool goes_another_way(struct cli *cli)
{
    return cli_has(cli, "key-on-host") || agents_setting(cli, "CLAUDE_CODE_USE_BEDROCK") ||
           agents_setting(cli, "CLAUDE_CODE_USE_VERTEX") ||
           agents_setting(cli, "AI_GATEWAY_API_KEY");
}

static void find_host(struct cli *cli, const struct model_api *api, char *host, size_t size)
{
    const char *url = agents_setting(cli, api->url_variable);
    const char *scheme_end = url ? strstr(url, "://") : NULL;
    const char *start = scheme_end ? scheme_end + strlen("://") : api->default_host;
    const char *at = memchr(start, '@', strcspn(start, "/"));
    start = at ? at + 1 : start;
    (void)snprintf(host, size, "%.*s", (int)strcspn(start, ":/"), start);
}

void cli_warn_if_cut_off(struct cli *cli, const char *agent)
{
    struct buf blocked = {0};
    bool reached = !cli_sandbox(cli) || goes_another_way(cli);
    for (size_t i = 0; i < COUNT_OF(model_apis) && !reached; i++) {
        char host[256];
        if (agent && strcmp(agent, model_apis[i].agent) != 0)
            continue;
        find_host(cli, &model_apis[i], host, sizeof host);
        reached = gw_sandbox_may_reach(cli_sandbox(cli), host);
        if (strcmp(buf_text(&blocked), host) != 0)
            buf_printf(&blocked, "%s%s", blocked.len ? " or " : "", host);
    }
    if (!reached && blocked.len)
        cli_say("the network policy cuts an agent off from its model; allow %s, or run the agent "
                "with --key-on-host",
                blocked.data);
    buf_free(&blocked);
}
