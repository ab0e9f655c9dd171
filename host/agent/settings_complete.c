/* Filling the gaps in a handle's options, and refusing those that cannot work. */
#include "host/agent/settings.h"
#include "host/link/error.h"

#define WAIT_DEFAULT_MS (2 * MINUTE_MS)

static gw_code check_abilities(const struct settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    const struct {
        bool wanted;
        unsigned ability;
        const char *what;
    } wishes[] = {
        {options->max_cost_usd > 0, CAN_CAP_COST, "held to a cost (--max-cost): use --timeout"},
        {options->max_tokens > 0, CAN_CAP_TOKENS, "held to a number of tokens: use --timeout"},
        {options->max_steps > 0, CAN_CAP_STEPS, "held to a number of steps: use --timeout"},
        {options->output_schema != NULL, CAN_FIT_SCHEMA, "given a schema for its answer"},
        {options->tools != NULL, CAN_CALL_HOST, "given host tools: use an MCP server"},
        {options->skills != NULL, CAN_LOAD_SKILLS, "given skills: copy them to where it looks"},
    };
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        if (wishes[i].wanted && !(settings->driver->abilities & wishes[i].ability))
            return fail(error, GW_ERR_UNSUPPORTED, "%s cannot be %s", settings->driver->title,
                        wishes[i].what);
    }
    return GW_OK;
}

static gw_code check_detachable(const gw_agent_options *options, gw_error *error)
{
    const char *needy = options->flags & GW_AGENT_KEY_ON_HOST ? "--key-on-host"
                        : options->timeout_ms                 ? "--timeout"
                        : options->max_tokens                 ? "--max-tokens"
                        : options->tools                      ? "a host tool"
                                                              : NULL;
    if (needy && options->flags & GW_AGENT_DETACH)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s needs a host that stays attached, so it cannot go with --detach", needy);
    return GW_OK;
}

static gw_code check_key_on_host(const struct settings *settings, gw_error *error)
{
    const struct credentials *found = &settings->credentials;
    if (!credentials_needed(settings->driver->name))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "--key-on-host works with claude and codex only, since there is no telling "
                    "which API an ACP agent calls");
    if (!found->chosen)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "the session keeps its key on the host, which has none: set %s",
                    settings->driver == &codex_driver ? "OPENAI_API_KEY" : "ANTHROPIC_API_KEY");
    if (!found->header)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "--key-on-host cannot add the credential that %s stands for: use an API key or "
                    "an auth token",
                    found->chosen);
    return GW_OK;
}

gw_code settings_complete(struct settings *settings, struct json meta, gw_error *error)
{
    gw_agent_options *options = &settings->options;
    settings_recall(settings, meta);
    options->agent = options->agent ? options->agent : claude_driver.name;
    options->session = options->session ? options->session : options->agent;
    if (!options->approve)
        options->approve = options->flags & GW_AGENT_ISOLATED ? GW_APPROVE_ALL : GW_APPROVE_ASK;
    if (!options->startup_timeout_ms)
        options->startup_timeout_ms = WAIT_DEFAULT_MS;
    if (!options->stall_ms)
        options->stall_ms = WAIT_DEFAULT_MS;
    settings->driver = driver_named(options->agent);

    bool looks = !(options->flags & (GW_AGENT_OBSERVE | GW_AGENT_OWN_LOGIN));
    if (settings_ran_out(settings) || (looks && !credentials_find(&settings->credentials, options)))
        return fail_no_memory(error);
    options->credentials = NULL; /* it was only borrowed */
    if (options->flags & GW_AGENT_OBSERVE)
        return GW_OK;

    gw_code code = check_abilities(settings, error);
    if (code == GW_OK)
        code = check_detachable(options, error);
    if (code == GW_OK && options->flags & GW_AGENT_KEY_ON_HOST)
        code = check_key_on_host(settings, error);
    return code;
}

gw_code settings_check_launch(const struct settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    if (settings->driver == &acp_driver && !options->program)
        return fail(error, GW_ERR_INVALID,
                    "say which ACP agent to run, with --agent-bin PROGRAM and perhaps --agent-arg");
    if (credentials_needed(options->agent) && !settings->credentials.chosen &&
        !(options->flags & GW_AGENT_OWN_LOGIN))
        return credentials_missing(settings->driver, error);
    return GW_OK;
}
