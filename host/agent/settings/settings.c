#include "host/agent/settings/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"

#define TEXT_MAX        (256 * KIB) /* of instructions, a schema or a description */
#define TOOL_NAME_MAX   48
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

bool is_plain_name(const char *text, size_t max)
{
    size_t len = text ? strlen(text) : 0;
    return len > 0 && len <= max && strspn(text, NAME_CHARACTERS) == len;
}

static void keep_text(struct agent_settings *settings, const char **text)
{
    *text = string_list_add(&settings->texts, *text);
}

static void keep_list(struct string_list *list, const char *const **texts)
{
    string_list_add_all(list, *texts);
    *texts = list->count ? string_list_items(list) : NULL;
}

static gw_code check_length(const char *text, const char *what, gw_error *error)
{
    if (text && strlen(text) > TEXT_MAX)
        return fail(error, GW_ERR_LIMIT, "%s may be at most %zu KiB", what, TEXT_MAX / KIB);
    return GW_OK;
}

static gw_code check_mcp_servers(struct json servers, gw_error *error)
{
    JSON_EACH_MEMBER (name, servers) {
        struct json server = json_next(name);
        if (!is_plain_name(json_text(name), ID_SIZE) ||
            !(json_text(json_get(server, "command")) || json_text(json_get(server, "url"))))
            return fail(error, GW_ERR_INVALID,
                        "the MCP server '%s' needs a plain name, and a \"command\" or a \"url\"",
                        json_text_or(name, ""));
    }
    return GW_OK;
}

/* A newline in it would cut a protocol line in two. `check` may be NULL. */
static gw_code keep_object(struct agent_settings *settings, const char **json, const char *what,
                           gw_code (*check)(struct json object, gw_error *error), gw_error *error)
{
    gw_code code = check_length(*json, what, error);
    if (code != GW_OK || !*json)
        return code;
    struct json_doc doc = {0};
    struct buf line = {0};
    struct json value = json_parse(&doc, *json, strlen(*json), JSON_DEPTH_MAX / 2);
    json_put_value(&line, NULL, value);
    if (!json_exists(value))
        code = fail(error, GW_ERR_INVALID, "%s is not JSON: %s at byte %zu", what, doc.error,
                    doc.error_at);
    else if (json_type(value) != JSON_OBJECT)
        code = fail(error, GW_ERR_INVALID, "%s must be a JSON object", what);
    else if (line.failed)
        code = fail_no_memory(error);
    else if (check)
        code = check(value, error);
    *json = string_list_add(&settings->texts, buf_text(&line));
    buf_free(&line);
    json_doc_free(&doc);
    return code;
}

static gw_code keep_tool(struct agent_settings *settings, size_t index, const gw_tool *given,
                         gw_error *error)
{
    gw_tool *tool = &settings->tools[index];
    gw_code code = options_read(tool, sizeof *tool, given, error);
    if (code != GW_OK)
        return code;
    if (!is_plain_name(tool->name, TOOL_NAME_MAX))
        return fail(error, GW_ERR_INVALID,
                    "a tool's name is up to %d letters, digits, '_' and '-', which '%s' is not",
                    TOOL_NAME_MAX, tool->name ? tool->name : "");
    for (size_t i = 0; i < index; i++) {
        if (strcmp(settings->tools[i].name, tool->name) == 0)
            return fail(error, GW_ERR_INVALID, "two tools are named %s", tool->name);
    }
    settings->tool_list[index] = tool;
    keep_text(settings, &tool->name);
    keep_text(settings, &tool->description);
    if (settings->texts.failed)
        return fail_no_memory(error);
    code = check_length(tool->description, "a tool's description", error);
    return code != GW_OK
               ? code
               : keep_object(settings, &tool->input_schema, "a tool's schema", NULL, error);
}

static gw_code keep_tools(struct agent_settings *settings, gw_error *error)
{
    const gw_tool *const *given = settings->options.tools;
    size_t count = 0;
    while (given && given[count])
        count++;
    settings->options.tools = NULL;
    if (count == 0)
        return GW_OK;
    settings->tools = calloc(count, sizeof *settings->tools);
    settings->tool_list = calloc(count + 1, sizeof(const gw_tool *));
    if (!settings->tools || !settings->tool_list)
        return fail_no_memory(error);
    settings->options.tools = settings->tool_list;
    gw_code code = GW_OK;
    for (size_t i = 0; i < count && code == GW_OK; i++)
        code = keep_tool(settings, i, given[i], error);
    return code;
}

static gw_code check_values(const gw_agent_options *options, gw_error *error)
{
    if (options->session && !is_plain_name(options->session, SESSION_NAME_MAX))
        return fail(error, GW_ERR_INVALID,
                    "a session's name is up to %d letters, digits, '_' and '-', which '%s' is not",
                    SESSION_NAME_MAX, options->session);
    if (options->agent && !driver_named(options->agent))
        return fail(error, GW_ERR_INVALID, "there is no agent '%s': use %s", options->agent,
                    driver_names(NULL, " or ").text);
    if ((unsigned)options->approve > GW_APPROVE_ALL || (unsigned)options->since > GW_SINCE_START)
        return fail(error, GW_ERR_INVALID, "`approve` or `since` has a value that is not known");
    if (!isfinite(options->max_cost_usd) || options->max_cost_usd < 0)
        return fail(error, GW_ERR_INVALID, "the limit on cost must be a positive number");
    uint64_t routes = options->flags & KEY_ROUTES;
    if (routes & (routes - 1))
        return fail(
            error, GW_ERR_INVALID,
            "GW_AGENT_KEY_ON_HOST, GW_AGENT_OWN_LOGIN and GW_AGENT_PASS_KEY exclude each other");
    return check_length(options->instructions, "the instructions", error);
}

bool settings_ran_out(const struct agent_settings *settings)
{
    return settings->texts.failed || settings->args.failed || settings->env.failed ||
           settings->skills.failed;
}

gw_code settings_read(struct agent_settings *settings, const gw_agent_options *given,
                      gw_error *error)
{
    gw_agent_options *options = &settings->options;
    gw_code code = options_read(options, sizeof *options, given, error);
    if (code == GW_OK)
        code = check_values(options, error);
    if (code == GW_OK)
        code = keep_tools(settings, error);
    if (code == GW_OK)
        code = keep_object(settings, &options->output_schema, "the output schema", NULL, error);
    if (code == GW_OK)
        code = keep_object(settings, &options->mcp_servers, "the list of MCP servers",
                           check_mcp_servers, error);
    if (code == GW_OK)
        code = keep_object(settings, &options->host_mcp_servers,
                           "the list of the host's MCP servers", check_mcp_servers, error);
    if (code != GW_OK)
        return code;

    const char **texts[] = {&options->session, &options->agent, &options->program,
                            &options->cwd,     &options->model, &options->instructions,
                            &options->ledger};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        keep_text(settings, texts[i]);
    keep_list(&settings->args, &options->args);
    keep_list(&settings->env, &options->env);
    keep_list(&settings->skills, &options->skills);
    return settings_ran_out(settings) ? fail_no_memory(error) : GW_OK;
}

void settings_free(struct agent_settings *settings)
{
    credentials_free(&settings->credentials);
    mcp_config_free(&settings->host_mcp);
    string_list_free(&settings->texts);
    string_list_free(&settings->args);
    string_list_free(&settings->env);
    string_list_free(&settings->skills);
    free(settings->tools);
    free(settings->tool_list);
}
