/* OpenCode, which speaks ACP: its release, its keys, its settings, and where it needs telling
 * apart.
 */
#include <string.h>

#include "host/agent/drivers/acp/acp.h"

#define VERSION     "1.19.5"
#define SETTINGS    "OPENCODE_CONFIG_CONTENT"
#define HOST_PREFIX HOST_TOOLS_SERVER "_" /* of the name that it gives to a host tool */

/* The "baseline" builds run on any x86-64. */
static const struct cli_package packages[] = {
    {"x86_64", LIBC_GNU, "opencode-linux-x64-baseline", VERSION, "bin/opencode",
     "sha512-9kA+st3XXtCXMPx5f3Ld1u19uoHTO2u2Btt8a2cqhJ4G"
     "IqVbD1mXLevj3LHFEmtuQoFGk+UstGnl38sCqXj5sQ=="},
    {"x86_64", LIBC_MUSL, "opencode-linux-x64-baseline-musl", VERSION, "bin/opencode",
     "sha512-kwt6hmTaI6nujjAzdAkXv3j2rDzXNOMfMk8Jf8bwacHt"
     "wUl8CWA2psDVg3nWyb4zByAa6F1jSIlmHCPHBq1K/Q=="},
    {"aarch64", LIBC_GNU, "opencode-linux-arm64", VERSION, "bin/opencode",
     "sha512-u2HFRI6v1nNMVKiV34An8XrGBxJeZ+RCg2tYu3SqlGOD"
     "KqKsr5RoEbaX1tnsfGb+rETh9AJVX9kS8dSZXPufsA=="},
    {"aarch64", LIBC_MUSL, "opencode-linux-arm64-musl", VERSION, "bin/opencode",
     "sha512-YxvpVPJ/jeevV93DVRiuOVbhkoJAuwQUadPDHPaw65aZ"
     "kAKZ6OE7XySwCS+Rjlhzt7fPryisvAOjUtZkwfMBuQ=="},
    {0},
};

static const struct cli_release release = {
    .version = VERSION, .disk_mb = 350, .packages = packages};

static const gw_model_endpoint endpoints[] = {
    {"opencode", NULL, VARIABLES(ANTHROPIC_URL_VARIABLE),
     VARIABLES("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")},
    {"opencode", NULL, VARIABLES(ANTHROPIC_URL_VARIABLE), VARIABLES("ANTHROPIC_CUSTOM_HEADERS")},
    {"opencode", NULL, VARIABLES(OPENAI_URL_VARIABLE), VARIABLES(OPENAI_KEY_VARIABLE)},
    {"opencode", NULL, VARIABLES(GATEWAY_URL_VARIABLE), VARIABLES(GATEWAY_KEY_VARIABLE)},
    {0},
};

static const struct model_access access_to_models = {
    .kinds = KINDS(&anthropic_token, &anthropic_key, &openai_key, &anthropic_by_gateway,
                   &openai_by_gateway),
    .endpoints = endpoints,
    .usual_key = "ANTHROPIC_API_KEY",
    .other_keys = " or " OPENAI_KEY_VARIABLE,
    .by_vendor = true,
};

/* ---- Launching ---- */

static const char *objection(const gw_agent_options *options)
{
    return holds_object(options->env, SETTINGS) ? NULL : SETTINGS " must be a JSON object";
}

static void put_members(struct buf *out, const char *members)
{
    json_put_source(out, NULL, members, strlen(members));
}

static void put_only(struct buf *out, const char *key, const char *text)
{
    json_open_array(out, key);
    json_put_text(out, NULL, text);
    json_close_array(out);
}

static void put_headers(struct buf *out, const char *lines)
{
    struct buf name = {0};
    json_open_object(out, "headers");
    for (size_t len; lines && *(lines += strspn(lines, "\r\n")); lines += len) {
        len = strcspn(lines, "\r\n");
        const char *colon = memchr(lines, ':', len);
        buf_clear(&name);
        if (colon && buf_add(&name, lines, (size_t)(colon - lines)))
            json_put_string(out, buf_text(&name), colon + 1, len - name.len - 1);
        out->failed |= name.failed;
    }
    json_close_object(out);
    buf_free(&name);
}

/* Its base URL for Anthropic ends in the version, where Claude Code's does not. */
static void put_connection(const struct cli_launch *launch, struct buf *out)
{
    const struct credential_kind *kind = launch->credential;
    bool is_anthropic = kind->api == &anthropic_api;
    size_t len = strlen(launch->base_url);
    while (len && launch->base_url[len - 1] == '/')
        len--;
    struct buf url = {0}, key = {0};
    out->failed |=
        !buf_printf(&url, "%.*s%s", (int)len, launch->base_url, is_anthropic ? "/v1" : "") ||
        !buf_printf(&key, "{env:%s}", kind->given_as ? kind->given_as : kind->variable);
    json_open_object(out, "options");
    json_put_text(out, "baseURL", buf_text(&url));
    json_put_text(out, is_anthropic && kind != &anthropic_key ? "authToken" : "apiKey",
                  buf_text(&key));
    put_headers(out, launch->headers);
    json_close_object(out);
    buf_free(&url);
    buf_free(&key);
}

/* It is given no other provider, or it would prefer the free models of its makers' service. */
static void put_provider(const struct cli_launch *launch, struct buf *out)
{
    const char *vendor = launch->credential->api->vendor, *model = launch->options->model;
    put_only(out, "enabled_providers", vendor);
    json_open_object(out, "provider");
    json_open_object(out, vendor);
    put_connection(launch, out);
    if (model) {
        /* So that one which is newer than its list is taken too. */
        json_open_object(out, "models");
        json_put_source(out, strchr(model, '/') ? strchr(model, '/') + 1 : model, "{}", 2);
        json_close_object(out);
    }
    json_close_object(out);
    json_close_object(out);
}

/* The last rule that fits counts. A subagent's question never comes over ACP, so it would wait for
 * ever: there are subagents only where nothing is asked. */
static void put_permissions(const gw_agent_options *options, struct buf *out)
{
    json_open_object(out, "permission");
    if (options->approve == GW_APPROVE_ALL) {
        put_members(out, "\"external_directory\":\"allow\",\"doom_loop\":\"allow\","
                         "\"read\":{\"*.env\":\"allow\",\"*.env.*\":\"allow\"}");
    } else {
        put_members(out, "\"*\":\"ask\",\"read\":{\"*\":\"allow\",\"*.env\":\"ask\"},"
                         "\"glob\":\"allow\",\"grep\":\"allow\",\"list\":\"allow\","
                         "\"skill\":\"allow\",\"todowrite\":\"allow\",\"task\":\"deny\","
                         "\"" HOST_PREFIX "*\":\"allow\",\"bash\":{\"*\":\"ask\"}");
        json_put_text(out, "edit", options->approve == GW_APPROVE_EDITS ? "allow" : "ask");
    }
    if (options->flags & GW_AGENT_OFFLINE)
        json_put_text(out, "websearch", "deny");
    json_close_object(out);
}

static void put_skills(const char *folder, struct buf *out)
{
    struct buf path = {0};
    out->failed |= !buf_printf(&path, "%s/" SKILLS_PATH, folder);
    json_open_object(out, "skills");
    put_only(out, "paths", buf_text(&path));
    json_close_object(out);
    buf_free(&path);
}

static void put_settings(const struct cli_launch *launch, struct buf *out)
{
    json_open_object(out, NULL);
    /* A title costs a call of the model, and we keep the files' history ourselves. */
    put_members(out, "\"autoupdate\":false,\"share\":\"disabled\",\"snapshot\":false,"
                     "\"agent\":{\"title\":{\"disable\":true}},"
                     "\"experimental\":{\"continue_loop_on_deny\":true}");
    put_permissions(launch->options, out);
    if (launch->credential)
        put_provider(launch, out);
    if (launch->instructions_file)
        put_only(out, "instructions", launch->instructions_file);
    if (launch->skills)
        put_skills(launch->skills, out);
    json_close_object(out);
}

static void command(const struct conversation *talk, const struct cli_launch *launch,
                    struct string_list *argv, struct string_list *env)
{
    (void)talk;
    struct buf settings = {0};
    string_list_add(argv, "acp");
    /* It serves its whole API on a port too, which any user of the machine could call. */
    string_list_add(argv, "--hostname=127.0.0.1");
    string_list_printf(env, "OPENCODE_SERVER_PASSWORD=%s", launch->password);
    if (launch->credential || launch->options->flags & GW_AGENT_OFFLINE)
        string_list_add(env, "OPENCODE_DISABLE_MODELS_FETCH=1");
    if (launch->options->flags & GW_AGENT_OFFLINE)
        string_list_add(env, "OPENCODE_DISABLE_LSP_DOWNLOAD=1");
    put_settings(launch, &settings);
    add_settings(env, SETTINGS, &settings);
}

/* Over ACP, and only there, it begins with the least effort that the model has. */
static void set_usual_effort(const struct conversation *talk, struct buf *out)
{
    rpc_request(out, "session/set_config_option", "effort", "");
    json_put_text(out, "sessionId", talk->id);
    put_members(out, "\"configId\":\"effort\",\"value\":\"default\"");
    line_end(out);
}

/* It names a model VENDOR/NAME. */
static bool greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out)
{
    gw_agent_options options = *launch->options;
    struct cli_launch qualified = *launch;
    struct buf model = {0};
    if (options.model && !strchr(options.model, '/') && launch->credential) {
        out->failed |= !buf_printf(&model, "%s/%s", launch->credential->api->vendor, options.model);
        options.model = buf_text(&model);
        qualified.options = &options;
    }
    if (!acp_greet(talk, &qualified, out) && talk->step != ACP_EFFORT_SET)
        set_usual_effort(talk, out);
    buf_free(&model);
    return talk->step != ACP_EFFORT_SET;
}

/* ---- Reading ---- */

/* A call is first told with its tool's name for a title, and before its input is known. */
static bool read_new_call(struct conversation *talk, struct json update)
{
    const char *name = json_text_or(json_get(update, "title"), "tool");
    bool is_host = json_is(json_get(update, "kind"), "other") && starts_with(name, HOST_PREFIX);
    talk->turn.engaged = true;
    talk->turn.messages++;
    report_call(talk,
                (gw_event){.call_id = json_text(json_get(update, "toolCallId")),
                           .name = name + (is_host ? strlen(HOST_PREFIX) : 0),
                           .kind = is_host ? "host" : "other"},
                false);
    return true;
}

/* Of a failed call of the model it gives only the API's message, and not the status. */
static void read_failure(struct conversation *talk, struct json error)
{
    static const char *const refusals[] = {"invalid x-api-key", "Invalid bearer token",
                                           "Incorrect API key"};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (strstr(json_text_or(json_get(error, "message"), ""), refusals[i]))
            note_ending(talk, (gw_event){.outcome = GW_TURN_UNAUTHORIZED, .status = 401});
    }
}

/* It takes any prompt that begins with a slash for a command. Of /compact, and of a command that
 * it does not have, it says only that the turn is over, and gives no usage. */
static void read_ending(struct conversation *talk, struct json result)
{
    if (!json_is(json_get(result, "stopReason"), "end_turn") ||
        json_exists(json_get(result, "usage")) || talk->turn.stopping)
        return;
    if (talk->turn.compacts)
        emit(talk, (gw_event){.type = GW_EVENT_COMPACTION});
    else
        note_failure(talk, "OpenCode took the prompt for a command, which it does not have, so the "
                           "model was not asked; do not begin it with a slash");
}

static bool read_output(struct conversation *talk, struct json line)
{
    struct json update = json_get(json_get(line, "params"), "update");
    if (talk->turn.active && json_is(json_get(update, "sessionUpdate"), "tool_call"))
        return read_new_call(talk, update);
    /* It offers each edit that was approved to an editor, and makes it itself all the same. */
    if (json_is(json_get(line, "method"), "fs/write_text_file"))
        return report_request(talk, REQUEST_CHORE, json_get(line, "id"), (gw_event){0},
                              (struct json){0});
    if (talk->turn.active && json_is(json_get(line, "id"), talk->turn.prompt_id)) {
        read_failure(talk, json_get(line, "error"));
        read_ending(talk, json_get(line, "result"));
    }
    bool is_understood = acp_read_output(talk, line, opencode_driver.name);
    talk->takes_instructions = true;
    if (talk->turn.active && talk->total_cost == 0)
        talk->turn.usage.cost_usd = -1; /* which it says of a model whose price it lacks */
    return is_understood;
}

const struct driver opencode_driver = {
    .name = "opencode",
    .title = "OpenCode",
    .abilities = CAN_LOAD_SKILLS | CALLS_HOST_BY_MCP | READS_INSTRUCTIONS,
    .uptake_ms = 3 * SECOND_MS,
    ACP_CUES,
    .model = &access_to_models,
    .release = &release,
    .objection = objection,
    .command = command,
    .read_output = read_output,
    .read_input = acp_read_input,
    .greet = greet,
    .prompt = acp_prompt,
    .interrupt = acp_interrupt,
    .answer = acp_answer,
};
