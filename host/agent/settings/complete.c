/* Filling the gaps in a handle's options, and refusing those that cannot work. */
#include <string.h>

#include "host/agent/settings/settings.h"
#include "host/core/error.h"

#define WAIT_DEFAULT_MS (2 * MINUTE_MS)

extern char **environ;

/* ---- Refusals ---- */

static gw_code check_abilities(const struct agent_settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    const struct {
        bool wanted;
        unsigned ability;
        const char *what;
    } wishes[] = {
        {options->max_cost_usd > 0, CAN_CAP_COST,
         "held to a cost (gw_agent_options.max_cost_usd): use gw_agent_options.timeout_ms"},
        {options->max_tokens > 0, CAN_CAP_TOKENS,
         "held to a number of tokens: use gw_agent_options.timeout_ms"},
        {options->max_steps > 0, CAN_CAP_STEPS,
         "held to a number of steps: use gw_agent_options.timeout_ms"},
        {options->output_schema != NULL, CAN_FIT_SCHEMA, "given a schema for its answer"},
        {options->skills != NULL, CAN_LOAD_SKILLS, "given skills: copy them to where it looks"},
    };
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        if (wishes[i].wanted && !(settings->driver->abilities & wishes[i].ability))
            return fail(error, GW_ERR_UNSUPPORTED, "%s cannot be %s", settings->driver->title,
                        wishes[i].what);
    }
    const struct driver *driver = settings->driver;
    const char *objection = driver->objection ? driver->objection(options) : NULL;
    return objection ? fail(error, GW_ERR_INVALID, "%s", objection) : GW_OK;
}

static gw_code check_detachable(const struct agent_settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    const char *needy = options->flags & GW_AGENT_KEY_ON_HOST ? "GW_AGENT_KEY_ON_HOST"
                        : options->timeout_ms                 ? "gw_agent_options.timeout_ms"
                        : options->max_tokens                 ? "gw_agent_options.max_tokens"
                        : options->tools                      ? "a host tool"
                        : settings->host_mcp.count            ? "gw_agent_options.host_mcp_servers"
                                                              : NULL;
    if (needy && options->flags & GW_AGENT_DETACH)
        return fail(
            error, GW_ERR_UNSUPPORTED,
            "%s needs a controller that stays attached, so it cannot go with GW_AGENT_DETACH",
            needy);
    return GW_OK;
}

static gw_code fail_unconfirmed(const struct agent_settings *settings, gw_error *error)
{
    if (settings->vendor && settings->options.model)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "the session %s would be with %s and %.100s, which this machine will not give "
                    "a key unasked: if that is what you want, say gw_agent_options.agent %s and "
                    "gw_agent_options.model",
                    settings->options.session, settings->driver->title, settings->options.model,
                    settings->driver->name);
    return fail(error, GW_ERR_UNAUTHORIZED,
                "the session %s would be with %s, which this machine will not give a key unasked: "
                "if that is what you want, say gw_agent_options.agent %s",
                settings->options.session, settings->driver->title, settings->driver->name);
}

static gw_code check_key_on_host(const struct agent_settings *settings, gw_error *error)
{
    const struct credentials *found = &settings->credentials;
    if (settings->is_unconfirmed)
        return fail_unconfirmed(settings, error);
    if (!found->chosen && (!settings->driver->model || settings->driver->model->by_vendor))
        return credentials_missing(settings->driver, &settings->options, error);
    if (!found->chosen)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "the session keeps its key on the host, which has none: set %s",
                    settings->driver->model->usual_key);
    if (!found->header)
        return fail(
            error, GW_ERR_UNSUPPORTED,
            "GW_AGENT_KEY_ON_HOST cannot add the credential that %s stands for: use an API key or "
            "an auth token",
            found->chosen);
    return GW_OK;
}

gw_code settings_check_launch(const struct agent_settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    if (settings->is_unconfirmed)
        return fail_unconfirmed(settings, error);
    if (!settings->driver->release && !options->program)
        return fail(error, GW_ERR_INVALID,
                    "say which program %s is, with gw_agent_options.program and perhaps "
                    "gw_agent_options.args",
                    settings->driver->title);
    if (settings->driver->model && !settings->credentials.chosen &&
        !(options->flags & GW_AGENT_OWN_LOGIN))
        return credentials_missing(settings->driver, options, error);
    return GW_OK;
}

/* ---- The key ---- */

/* An agent that is passed its variables could be passed another's key among them. */
static bool is_vouched_for(const struct driver *driver, const struct ledger_summary *summary)
{
    if (!summary->route)
        return !summary->has_others && driver == drivers[0];
    return summary->route == GW_AGENT_KEY_ON_HOST || !summary->guards_others;
}

/* The sandbox's word can hold a key back, but never gets it one that the ledger withholds. */
static uint64_t choose_route(uint64_t noted, uint64_t claimed)
{
    if (noted && noted != GW_AGENT_PASS_KEY)
        return noted;
    return claimed ? claimed : GW_AGENT_PASS_KEY;
}

/* NULL unless the agent's model decides which key it gets. */
static const char *vendor_of(const struct driver *driver, const gw_agent_options *options)
{
    const struct credential_kind *kind = credentials_choose(driver, options);
    return kind && driver->model && driver->model->by_vendor ? kind->api->vendor : NULL;
}

/* What the caller has said, as against what only the sandbox remembers. */
struct named {
    bool agent, model;
};

static gw_code find_key(struct agent_settings *settings, struct named named, struct json meta,
                        gw_error *error)
{
    gw_agent_options *options = &settings->options;
    struct ledger_summary summary;
    const char *vendor = vendor_of(settings->driver, options);
    gw_code code = ledger_read(options->ledger, options->agent, vendor, &summary, error);
    if (code != GW_OK)
        return code;
    settings->noted_route = summary.route;
    if (!(options->flags & KEY_ROUTES))
        options->flags |= choose_route(summary.route, route_named(json_get(meta, "key")));
    settings->vendor = summary.has_vendor || options->flags & GW_AGENT_OWN_LOGIN ? NULL : vendor;
    settings->is_unconfirmed = (!named.agent && !is_vouched_for(settings->driver, &summary)) ||
                               (settings->vendor && !(options->model ? named.model : named.agent));
    if (settings->is_unconfirmed || options->flags & GW_AGENT_OWN_LOGIN)
        return GW_OK;
    return credentials_find(&settings->credentials, settings->driver, options)
               ? GW_OK
               : fail_no_memory(error);
}

gw_code settings_note(struct agent_settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    uint64_t route = options->flags & KEY_ROUTES;
    if (options->flags & GW_AGENT_OBSERVE || settings->is_unconfirmed ||
        (route == settings->noted_route && !settings->vendor))
        return GW_OK;
    gw_code code = ledger_add(options->ledger, options->agent, settings->vendor, route, error);
    if (code == GW_OK) {
        settings->noted_route = route;
        settings->vendor = NULL;
    }
    /* Forgetting this route gives nothing away, and some machines have nowhere to write. */
    return route == GW_AGENT_PASS_KEY ? GW_OK : code;
}

/* ---- The whole ---- */

static gw_code read_host_mcp(struct agent_settings *settings, gw_error *error)
{
    gw_agent_options *options = &settings->options;
    const char *const *environment = options->host_environment;
    options->host_environment = NULL; /* it was only borrowed */
    gw_code code = mcp_config_read(&settings->host_mcp, options->host_mcp_servers,
                                   environment ? environment : (const char *const *)environ, error);
    const char *others = options->mcp_servers ? options->mcp_servers : "";
    struct json_doc doc = {0};
    struct json servers = json_parse(&doc, others, strlen(others), JSON_DEPTH_MAX);
    JSON_EACH_MEMBER (name, servers) {
        if (code == GW_OK && mcp_server_named(&settings->host_mcp, json_text(name)))
            code = fail(error, GW_ERR_INVALID,
                        "two MCP servers are named %s: one in the sandbox, and one on the host",
                        json_text(name));
    }
    bool is_taken = json_exists(json_get(servers, HOST_TOOLS_SERVER)) ||
                    mcp_server_named(&settings->host_mcp, HOST_TOOLS_SERVER);
    if (code == GW_OK && is_taken && settings->driver->abilities & CALLS_HOST_BY_MCP &&
        options->tools)
        code = fail(error, GW_ERR_INVALID,
                    "host tools are served as the MCP server " HOST_TOOLS_SERVER
                    ", so give yours another name");
    json_doc_free(&doc);
    return code;
}

static void fill_in_defaults(gw_agent_options *options)
{
    options->agent = options->agent ? options->agent : drivers[0]->name;
    options->session = options->session ? options->session : options->agent;
    if (!options->approve)
        options->approve = options->flags & GW_AGENT_ISOLATED ? GW_APPROVE_ALL : GW_APPROVE_ASK;
    if (!options->startup_timeout_ms)
        options->startup_timeout_ms = WAIT_DEFAULT_MS;
    if (!options->stall_ms)
        options->stall_ms = WAIT_DEFAULT_MS;
}

gw_code settings_complete(struct agent_settings *settings, struct json meta, gw_error *error)
{
    gw_agent_options *options = &settings->options;
    const struct named named = {.agent = options->agent != NULL, .model = options->model != NULL};
    settings_recall(settings, meta);
    fill_in_defaults(options);
    settings->driver = driver_named(options->agent);
    if (settings_ran_out(settings))
        return fail_no_memory(error);
    if (options->flags & GW_AGENT_OBSERVE)
        return GW_OK;

    gw_code code = find_key(settings, named, meta, error);
    options->credentials = NULL; /* it was only borrowed */
    if (code == GW_OK)
        code = check_abilities(settings, error);
    if (code == GW_OK)
        code = read_host_mcp(settings, error);
    if (code == GW_OK)
        code = check_detachable(settings, error);
    if (code == GW_OK && options->flags & GW_AGENT_KEY_ON_HOST)
        code = check_key_on_host(settings, error);
    return code;
}
