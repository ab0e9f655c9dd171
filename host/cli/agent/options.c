#include "host/cli/agent/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/box/box.h"
#include "protocol/base/saved_text.h"
#include "protocol/disk/disk.h"

extern char **environ;

#define TEXT_MAX (64 * MIB)

const struct option_spec agent_options[] = {
    HEADING("Agent"),
    {"agent", 0, OPTION_TEXT, "claude|codex|opencode|acp", "which agent (default claude)"},
    {"agent-bin", 0, OPTION_TEXT, "PATH",
     "the agent's CLI in the sandbox, in place of the pinned version"},
    {"agent-arg", 0, OPTION_LIST, "ARG", "one more argument for the agent's CLI"},
    {"session", 0, OPTION_TEXT, "NAME", "the conversation to continue or begin"},
    {"model", 0, OPTION_TEXT, "NAME", "the model that the agent uses"},
    {"approve", 0, OPTION_TEXT, "ask|edits|all",
     "what needs no approval (default: all if isolated, else ask)"},
    {"image", 0, OPTION_LIST, "FILE", "a PNG, JPEG, GIF or WebP image that goes with the prompt"},
    {"instructions", 0, OPTION_TEXT, "TEXT|@FILE", "add this to the agent's own instructions"},
    {"skill", 0, OPTION_LIST, "DIR", "a folder on the host that holds a SKILL.md"},
    {"mcp-config", 0, OPTION_TEXT, "JSON|@FILE",
     "MCP servers, as in an .mcp.json, that run in the sandbox"},
    {"host-mcp-config", 0, OPTION_TEXT, "JSON|@FILE",
     "MCP servers, as in an .mcp.json, that run on the host"},
    {"output-schema", 0, OPTION_TEXT, "JSON|@FILE", "a JSON Schema that the answer must fit"},
    {"tool", 0, OPTION_LIST, "JSON|@FILE", "a host tool, whose calls you answer with --json"},
    HEADING("Credential"),
    {"key-on-host", 0, OPTION_FLAG, NULL,
     "keep the model's key on the host, and relay the agent's calls"},
    {"own-login", 0, OPTION_FLAG, NULL, "pass no credential: the CLI is logged in already"},
    {"pass-key", 0, OPTION_FLAG, NULL,
     "pass the key into the sandbox again, after --key-on-host or --own-login"},
    HEADING("Turn"),
    {"timeout", 0, OPTION_DURATION, "D", "interrupt a turn after this long"},
    {"max-cost", 0, OPTION_TEXT, "USD", "interrupt a turn once it has cost this much"},
    {"max-tokens", 0, OPTION_NUMBER, "N", "interrupt a turn once it has used this many tokens"},
    {"max-steps", 0, OPTION_NUMBER, "N", "end a turn after this many calls of the model"},
    {"startup-timeout", 0, OPTION_DURATION, "D", "how long the CLI may take to start (default 2m)"},
    {"stall", 0, OPTION_DURATION, "D",
     "warn when the agent has been silent this long (default 2m)"},
    {"no-changes", 0, OPTION_FLAG, NULL, "do not track the files that a turn changes"},
    {"detach", 0, OPTION_FLAG, NULL, "return once the prompt is sent, and leave the turn running"},
    {"no-stdin", 'n', OPTION_FLAG, NULL, "leave stdin alone: read no commands or answers from it"},
    {0},
};

/* Hands the text to the plan. NULL with cli->error set. */
static const char *own(struct cli *cli, struct agent_plan *plan, struct buf *text)
{
    char *taken = buf_take(text);
    char **owned = taken ? realloc(plan->owned, (plan->owned_count + 1) * sizeof *owned) : NULL;
    if (!owned) {
        free(taken);
        set_error(&cli->error, GW_ERR_INVALID, "out of memory");
        return NULL;
    }
    plan->owned = owned;
    return owned[plan->owned_count++] = taken;
}

/* With a NULL `path`, these read stdin. */
static bool load(struct cli *cli, const char *path, struct buf *bytes)
{
    const char *name = path ? path : "stdin";
    bytes->max = TEXT_MAX;
    if (!(path ? load_path(path, bytes) : load_rest(STDIN_FILENO, bytes)) && !bytes->failed)
        return set_error(&cli->error, GW_ERR_INVALID, "cannot read %s: %s", name, strerror(errno));
    return !bytes->failed || set_error(&cli->error, GW_ERR_INVALID, "%s holds more than %zu MiB",
                                       name, TEXT_MAX / MIB);
}

static const char *read_all(struct cli *cli, struct agent_plan *plan, const char *path)
{
    struct buf text = {0};
    bool is_text = load(cli, path, &text) &&
                   (strlen(buf_text(&text)) == text.len ||
                    set_error(&cli->error, GW_ERR_INVALID, "%s is not text: it holds a NUL",
                              path ? path : "stdin"));
    const char *owned = is_text ? own(cli, plan, &text) : NULL;
    buf_free(&text);
    return owned;
}

/* "@FILE" stands for the file's content. */
static bool read_value(struct cli *cli, struct agent_plan *plan, const char *given,
                       const char **value)
{
    *value = given;
    if (!given || *given != '@')
        return true;
    *value = read_all(cli, plan, given + 1);
    return *value != NULL;
}

static const char *read_json_file(struct cli *cli, struct agent_plan *plan, const char *path)
{
    struct buf bytes = {0}, text = {0};
    bool is_loaded = load(cli, path, &bytes);
    bool is_text = is_loaded && saved_text_decode(&text, buf_text(&bytes), bytes.len);
    if (is_loaded && !is_text)
        set_error(&cli->error, GW_ERR_INVALID, "%s is not text", path);
    const char *owned = is_text ? own(cli, plan, &text) : NULL;
    buf_free(&bytes);
    buf_free(&text);
    return owned;
}

/* The same for an option that takes JSON, where a file's bare name is a likely slip. */
static bool read_json_value(struct cli *cli, struct agent_plan *plan, const char *given,
                            const char **value)
{
    if (given && *given == '@')
        return (*value = read_json_file(cli, plan, given + 1)) != NULL;
    *value = given;
    if (!given || access(given, F_OK) < 0)
        return true;
    struct json_doc doc = {0};
    bool is_json = json_exists(json_parse(&doc, given, strlen(given), JSON_DEPTH_MAX));
    json_doc_free(&doc);
    return is_json ||
           set_error(&cli->error, GW_ERR_INVALID,
                     "%s is not JSON; to read the file of that name, write @%s", given, given);
}

static bool own_json(struct cli *cli, struct agent_plan *plan, struct json value, const char **json)
{
    if (!json_is_set(value))
        return true;
    struct buf text = {0};
    json_put_value(&text, NULL, value);
    return (*json = own(cli, plan, &text)) != NULL;
}

static bool own_string(struct cli *cli, struct agent_plan *plan, struct json value,
                       const char **string)
{
    struct buf text = {0};
    buf_add_text(&text, json_text_or(value, ""));
    return (*string = own(cli, plan, &text)) != NULL;
}

/* Takes the servers with or without the "mcpServers" around them. The library checks the rest. */
static bool read_mcp_config(struct cli *cli, struct agent_plan *plan, const char *option,
                            const char **servers)
{
    if (!read_json_value(cli, plan, cli_text(cli, option), servers))
        return false;
    if (!*servers)
        return true;
    struct json_doc doc = {0};
    struct json config = json_parse(&doc, *servers, strlen(*servers), JSON_DEPTH_MAX);
    bool read = own_json(cli, plan, json_get(config, "mcpServers"), servers);
    json_doc_free(&doc);
    return read;
}

static bool read_tool(struct cli *cli, struct agent_plan *plan, const char *given, gw_tool *tool)
{
    const char *text;
    if (!read_json_value(cli, plan, given, &text))
        return false;
    struct json_doc doc = {0};
    struct json spec = json_parse(&doc, text, strlen(text), JSON_DEPTH_MAX);
    tool->size = sizeof *tool;
    bool read =
        json_text(json_get(spec, "name"))
            ? own_string(cli, plan, json_get(spec, "name"), &tool->name) &&
                  own_string(cli, plan, json_get(spec, "description"), &tool->description) &&
                  own_json(cli, plan, json_get(spec, "input_schema"), &tool->input_schema)
            : set_error(&cli->error, GW_ERR_INVALID,
                        "--tool takes {\"name\", \"description\", \"input_schema\"}");
    json_doc_free(&doc);
    return read;
}

static size_t count_of_list(const char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

static bool read_tools(struct cli *cli, struct agent_plan *plan)
{
    const char *const *given = cli_list(cli, "tool");
    size_t count = count_of_list(given);
    if (count == 0)
        return true;
    if (!cli_has(cli, "json"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--tool needs --json, which is how its calls are answered");
    plan->tools = calloc(count, sizeof *plan->tools);
    plan->tool_list = calloc(count + 1, sizeof(const gw_tool *));
    if (!plan->tools || !plan->tool_list)
        return set_error(&cli->error, GW_ERR_INVALID, "out of memory");
    for (size_t i = 0; i < count; i++) {
        plan->tool_list[i] = &plan->tools[i];
        if (!read_tool(cli, plan, given[i], &plan->tools[i]))
            return false;
    }
    plan->options.tools = plan->tool_list;
    return true;
}

static bool read_policy(struct cli *cli, gw_agent_options *options)
{
    const char *policy = cli_text(cli, "approve");
    if (!policy)
        return true;
    options->approve = strcmp(policy, "ask") == 0     ? GW_APPROVE_ASK
                       : strcmp(policy, "edits") == 0 ? GW_APPROVE_EDITS
                       : strcmp(policy, "all") == 0   ? GW_APPROVE_ALL
                                                      : 0;
    return options->approve || set_error(&cli->error, GW_ERR_INVALID,
                                         "--approve takes ask, edits or all, not '%s'", policy);
}

/* To the library, 0 means no cap at all. */
static bool read_caps(struct cli *cli, gw_agent_options *options)
{
    const struct {
        const char *name;
        uint64_t *value;
    } numbers[] = {
        {"timeout", &options->timeout_ms},  {"max-tokens", &options->max_tokens},
        {"max-steps", &options->max_steps}, {"startup-timeout", &options->startup_timeout_ms},
        {"stall", &options->stall_ms},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *numbers[i].value = cli_number(cli, numbers[i].name, 0);
        if (!*numbers[i].value && cli_has(cli, numbers[i].name))
            return set_error(&cli->error, GW_ERR_INVALID, "--%s must be more than 0",
                             numbers[i].name);
    }
    const char *cost = cli_text(cli, "max-cost");
    if (!cost)
        return true;
    char *end;
    options->max_cost_usd = strtod(cost, &end);
    return (!*end && options->max_cost_usd > 0) ||
           set_error(&cli->error, GW_ERR_INVALID,
                     "--max-cost takes an amount in dollars, such as 0.50, not '%s'", cost);
}

/* A credential may come from the environment, or from --env and --env-file, which outrank it. */
bool agent_plan_read_variables(struct cli *cli, struct agent_plan *plan)
{
    plan->given_env = cli_env(cli);
    if (!plan->given_env)
        return false;
    size_t inherited = count_of_list((const char *const *)environ);
    size_t given = count_of_list((const char *const *)plan->given_env);
    plan->variables = calloc(inherited + given + 1, sizeof *plan->variables);
    if (!plan->variables)
        return set_error(&cli->error, GW_ERR_INVALID, "out of memory");
    memcpy(plan->variables, environ, inherited * sizeof *environ);
    memcpy(plan->variables + inherited, plan->given_env, given * sizeof *environ);
    plan->options.credentials = plan->variables;
    return true;
}

static bool read_prompt(struct cli *cli, struct agent_plan *plan, const char *prompt)
{
    if (prompt && strcmp(prompt, "-") == 0 && cli_has(cli, "no-stdin"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "-n leaves stdin alone, so the prompt cannot be read from it");
    plan->prompt = prompt && strcmp(prompt, "-") == 0 ? read_all(cli, plan, NULL) : prompt;
    if (prompt && !plan->prompt)
        return false;
    return !prompt || plan->images || plan->prompt[strspn(plan->prompt, " \t\r\n")] ||
           set_error(&cli->error, GW_ERR_INVALID, "the prompt is empty");
}

static bool read_images(struct cli *cli, struct agent_plan *plan)
{
    for (const char *const *path = cli_list(cli, "image"); *path; path++) {
        if (gw_images_add_file(&plan->images, *path, &cli->error))
            return false;
    }
    return true;
}

static bool list_private_files(struct cli *cli, struct agent_plan *plan)
{
    const char *const *env_files = cli_list(cli, "env-file");
    const char *servers = cli_text(cli, "host-mcp-config");
    size_t count = count_of_list(env_files);
    if (!(plan->private_files = calloc(count + 2, sizeof *plan->private_files)))
        return set_error(&cli->error, GW_ERR_INVALID, "out of memory");
    memcpy(plan->private_files, env_files, count * sizeof *env_files);
    plan->private_files[count] = servers && *servers == '@' ? servers + 1 : NULL;
    return true;
}

uint64_t key_route_of(const struct cli *cli)
{
    return (cli_has(cli, "key-on-host") ? GW_AGENT_KEY_ON_HOST : 0) |
           (cli_has(cli, "own-login") ? GW_AGENT_OWN_LOGIN : 0) |
           (cli_has(cli, "pass-key") ? GW_AGENT_PASS_KEY : 0);
}

bool agent_plan_read(struct cli *cli, const char *prompt, struct agent_plan *plan)
{
    *plan = (struct agent_plan){0};
    gw_agent_options *options = &plan->options;
    *options = (gw_agent_options){
        .size = sizeof *options,
        .session = cli_text(cli, "session"),
        .agent = cli_text(cli, "agent"),
        .program = cli_text(cli, "agent-bin"),
        .args = cli_list(cli, "agent-arg"),
        .model = cli_text(cli, "model"),
        .skills = cli_list(cli, "skill"),
        .flags = key_route_of(cli) | (cli_has(cli, "no-changes") ? GW_AGENT_NO_FILES : 0) |
                 (cli_has(cli, "detach") ? GW_AGENT_DETACH : 0),
    };
    return read_policy(cli, options) && read_caps(cli, options) &&
           read_value(cli, plan, cli_text(cli, "instructions"), &options->instructions) &&
           read_json_value(cli, plan, cli_text(cli, "output-schema"), &options->output_schema) &&
           read_mcp_config(cli, plan, "mcp-config", &options->mcp_servers) &&
           read_mcp_config(cli, plan, "host-mcp-config", &options->host_mcp_servers) &&
           read_tools(cli, plan) && read_images(cli, plan) && list_private_files(cli, plan) &&
           agent_plan_read_variables(cli, plan) && read_prompt(cli, plan, prompt);
}

bool find_ledger(struct cli *cli, const char *box, char **path)
{
    gw_provider *provider = cli_provider(cli);
    *path = NULL;
    return provider && gw_provider_ledger(provider, box, path, &cli->error) == GW_OK;
}

void agent_plan_free(struct agent_plan *plan)
{
    for (size_t i = 0; i < plan->owned_count; i++)
        free(plan->owned[i]);
    free(plan->owned);
    gw_images_free(plan->images);
    if (plan->given_env)
        cli_env_free(plan->given_env);
    free(plan->private_files);
    free(plan->variables);
    free(plan->tools);
    free(plan->tool_list);
}
