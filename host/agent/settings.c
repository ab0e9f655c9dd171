#include "host/agent/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/link/error.h"
#include "protocol/sha256.h"

#define WAIT_DEFAULT_MS (2 * MINUTE_MS)
#define TEXT_MAX        (256 * KIB) /* of instructions, a schema or a description */
#define TOOL_NAME_MAX   48
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define KEY_FLAGS       (GW_AGENT_KEY_ON_HOST | GW_AGENT_OWN_LOGIN)

/* ---- Copying ---- */

bool is_plain_name(const char *text, size_t max)
{
    size_t len = text ? strlen(text) : 0;
    return len > 0 && len <= max && strspn(text, NAME_CHARACTERS) == len;
}

static void keep_text(struct settings *settings, const char **text)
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

/* A newline in it would cut a protocol line in two. */
static gw_code keep_object(struct settings *settings, const char **json, const char *what,
                           gw_error *error)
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
    *json = string_list_add(&settings->texts, buf_text(&line));
    buf_free(&line);
    json_doc_free(&doc);
    return code;
}

static gw_code keep_tool(struct settings *settings, size_t index, const gw_tool *given,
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
    return code != GW_OK ? code
                         : keep_object(settings, &tool->input_schema, "a tool's schema", error);
}

static gw_code keep_tools(struct settings *settings, gw_error *error)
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

static gw_code check_mcp_servers(const char *servers, gw_error *error)
{
    gw_code code = GW_OK;
    struct json_doc doc = {0};
    JSON_EACH_MEMBER (name, json_parse(&doc, servers, strlen(servers), JSON_DEPTH_MAX)) {
        struct json server = json_next(name);
        if (!is_plain_name(json_text(name), ID_SIZE) ||
            !(json_text(json_get(server, "command")) || json_text(json_get(server, "url"))))
            code = fail(error, GW_ERR_INVALID,
                        "the MCP server '%s' needs a plain name, and a \"command\" or a \"url\"",
                        json_text_or(name, ""));
    }
    json_doc_free(&doc);
    return code;
}

static gw_code check_values(const gw_agent_options *options, gw_error *error)
{
    if (options->session && !is_plain_name(options->session, SESSION_NAME_MAX))
        return fail(error, GW_ERR_INVALID,
                    "a session's name is up to %d letters, digits, '_' and '-', which '%s' is not",
                    SESSION_NAME_MAX, options->session);
    if (options->agent && !driver_named(options->agent))
        return fail(error, GW_ERR_INVALID, "there is no agent '%s': use claude, codex or acp",
                    options->agent);
    if ((unsigned)options->approve > GW_APPROVE_ALL || (unsigned)options->since > GW_SINCE_START)
        return fail(error, GW_ERR_INVALID, "`approve` or `since` has a value that is not known");
    if (!isfinite(options->max_cost_usd) || options->max_cost_usd < 0)
        return fail(error, GW_ERR_INVALID, "the limit on cost must be a positive number");
    if ((options->flags & KEY_FLAGS) == KEY_FLAGS)
        return fail(error, GW_ERR_INVALID, "--key-on-host and --own-login exclude each other");
    return check_length(options->instructions, "the instructions", error);
}

static bool ran_out(const struct settings *settings)
{
    return settings->texts.failed || settings->args.failed || settings->env.failed ||
           settings->skills.failed;
}

gw_code settings_read(struct settings *settings, const gw_agent_options *given, gw_error *error)
{
    gw_agent_options *options = &settings->options;
    gw_code code = options_read(options, sizeof *options, given, error);
    if (code == GW_OK)
        code = check_values(options, error);
    if (code == GW_OK)
        code = keep_tools(settings, error);
    if (code == GW_OK)
        code = keep_object(settings, &options->output_schema, "the output schema", error);
    if (code == GW_OK)
        code = keep_object(settings, &options->mcp_servers, "the list of MCP servers", error);
    if (code == GW_OK && options->mcp_servers)
        code = check_mcp_servers(options->mcp_servers, error);
    if (code != GW_OK)
        return code;

    const char **texts[] = {&options->session, &options->agent, &options->program,
                            &options->cwd,     &options->model, &options->instructions};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        keep_text(settings, texts[i]);
    keep_list(&settings->args, &options->args);
    keep_list(&settings->env, &options->env);
    keep_list(&settings->skills, &options->skills);
    return ran_out(settings) ? fail_no_memory(error) : GW_OK;
}

void settings_free(struct settings *settings)
{
    credentials_free(&settings->credentials);
    string_list_free(&settings->texts);
    string_list_free(&settings->args);
    string_list_free(&settings->env);
    string_list_free(&settings->skills);
    free(settings->tools);
    free(settings->tool_list);
}

/* ---- What a session remembers ---- */

static const char *const policy_names[] = {NULL, "ask", "edits", "all"};

static void recall_text(struct settings *settings, const char **text, struct json saved)
{
    if (!*text)
        *text = string_list_add(&settings->texts, json_bytes_text(saved));
}

static void recall(struct settings *settings, struct json meta)
{
    gw_agent_options *options = &settings->options;
    recall_text(settings, &options->session, json_get(meta, "session"));
    recall_text(settings, &options->agent, json_get(meta, "agent"));
    recall_text(settings, &options->cwd, json_get(meta, "cwd"));
    recall_text(settings, &options->model, json_get(meta, "model"));
    recall_text(settings, &options->program, json_get(meta, "program"));
    if (!options->args) {
        JSON_EACH (arg, json_get(meta, "args"))
            string_list_add(&settings->args, json_bytes_text(arg));
        options->args = settings->args.count ? string_list_items(&settings->args) : NULL;
    }
    for (size_t i = GW_APPROVE_ASK; i < COUNT_OF(policy_names) && !options->approve; i++) {
        if (json_is(json_get(meta, "approve"), policy_names[i]))
            options->approve = (gw_approve)i;
    }
    struct json key = json_get(meta, "key");
    if (!(options->flags & KEY_FLAGS))
        options->flags |= json_is(key, "host")  ? GW_AGENT_KEY_ON_HOST
                          : json_is(key, "own") ? GW_AGENT_OWN_LOGIN
                                                : 0;
}

static void put_remembered(const gw_agent_options *options, struct buf *out)
{
    json_put_text(out, "session", options->session);
    json_put_text(out, "agent", options->agent);
    json_put_bytes_text(out, "cwd", options->cwd);
    json_put_text(out, "model", options->model);
    json_put_bytes_text(out, "program", options->program);
    json_open_array(out, "args");
    for (const char *const *arg = options->args; arg && *arg; arg++)
        json_put_bytes_text(out, NULL, *arg);
    json_close_array(out);
    json_put_text(out, "approve", policy_names[options->approve]);
    json_put_text(out, "key",
                  options->flags & GW_AGENT_KEY_ON_HOST ? "host"
                  : options->flags & GW_AGENT_OWN_LOGIN ? "own"
                                                        : "passed");
}

static void put_list(struct buf *out, const char *key, const char *const *texts)
{
    for (; texts && *texts; texts++)
        json_put_bytes_text(out, key, *texts);
}

/* Observers can read it, so it is too short to confirm a guess at a secret. Empties `text`. */
static uint32_t digest(struct buf *text)
{
    uint8_t hash[SHA256_LEN];
    sha256_of(buf_text(text), text->len, hash);
    uint32_t value = text->len ? load_u32(hash) >> 8 | 1 : 0;
    buf_free(text);
    return value;
}

struct signature settings_signature(const struct settings *settings)
{
    const gw_agent_options *options = &settings->options;
    struct signature signature;
    struct buf text = {0};
    put_remembered(options, &text);
    json_put_text(&text, "schema", options->output_schema);
    json_put_u64(&text, "steps", options->max_steps);
    json_put_double(&text, "cost", options->max_cost_usd);
    signature.launch = digest(&text);

    put_list(&text, "env", options->env);
    put_list(&text, "skill", options->skills);
    json_put_text(&text, "instructions", options->instructions);
    json_put_text(&text, "mcp", options->mcp_servers);
    for (const gw_tool *const *tool = options->tools; tool && *tool; tool++)
        put_tool(&text, *tool);
    signature.setup = digest(&text);

    if (!(options->flags & KEY_FLAGS))
        put_list(&text, NULL, string_list_items(&settings->credentials.env));
    signature.credentials = digest(&text);
    return signature;
}

void settings_save(const struct settings *settings, struct buf *out)
{
    struct signature signature = settings_signature(settings);
    put_remembered(&settings->options, out);
    json_open_object(out, "signature");
    json_put_u64(out, "launch", signature.launch);
    json_put_u64(out, "setup", signature.setup);
    json_put_u64(out, "credentials", signature.credentials);
    json_close_object(out);
}

struct signature signature_of_meta(struct json meta)
{
    struct json saved = json_get(meta, "signature");
    return (struct signature){
        .launch = (uint32_t)json_u64_or(json_get(saved, "launch"), 0),
        .setup = (uint32_t)json_u64_or(json_get(saved, "setup"), 0),
        .credentials = (uint32_t)json_u64_or(json_get(saved, "credentials"), 0),
    };
}

/* ---- Refusals ---- */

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
    recall(settings, meta);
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
    if (ran_out(settings) || (looks && !credentials_find(&settings->credentials, options)))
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
