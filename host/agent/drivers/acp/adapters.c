/* The adapters for Claude Code and for Codex, where they go beyond the protocol. There is no
 * telling which agent a program is before it runs, so each gets the variables of both. */
#include <string.h>

#include "host/agent/drivers/acp/acp.h"
#include "host/agent/drivers/shared/claude.h"

#define CODEX_SETTINGS "CODEX_CONFIG"

/* ---- Launching ---- */

const char *adapters_objection(const gw_agent_options *options)
{
    return holds_object(options->env, CODEX_SETTINGS) ? NULL
                                                      : CODEX_SETTINGS " must be a JSON object";
}

/* By itself Codex would store the key, prefer that to the next one, and ignore the base URL. */
static void put_codex_key(const char *const *env, struct buf *out)
{
    const char *key =
        variable_in(env, codex_key.variable) ? codex_key.variable : openai_key.variable;
    const char *url = variable_in(env, OPENAI_URL_VARIABLE);
    if (!variable_in(env, key))
        return;
    json_put_text(out, "model_provider", CODEX_PROVIDER);
    json_open_object(out, "model_providers");
    put_codex_provider(out, CODEX_PROVIDER, url ? url : OPENAI_URL, key);
    json_close_object(out);
    json_open_array(out, "shell_environment_policy.exclude");
    json_put_text(out, NULL, key);
    json_close_array(out);
}

/* Codex's own driver has the reasons. */
static void add_codex_settings(const struct cli_launch *launch, struct string_list *env)
{
    static const char always[] =
        "\"allow_login_shell\":false,\"model_reasoning_summary\":\"auto\","
        "\"mcp_optional_startup_grace_ms\":0,\"features\":{\"goals\":false,"
        "\"shell_snapshot\":false,\"unbounded_connection_retries\":false}";
    struct buf settings = {0};
    json_open_object(&settings, NULL);
    json_put_source(&settings, NULL, always, strlen(always));
    if (launch->options->flags & GW_AGENT_OFFLINE)
        json_put_text(&settings, "web_search", "disabled");
    put_codex_key(string_list_items(env), &settings);
    json_close_object(&settings);
    add_settings(env, CODEX_SETTINGS, &settings);
}

void adapters_command(const struct conversation *talk, const struct cli_launch *launch,
                      struct string_list *argv, struct string_list *env)
{
    (void)talk, (void)argv;
    if (launch->options->approve == GW_APPROVE_ALL)
        string_list_add(env, "IS_SANDBOX=1"); /* or Claude's adapter offers root no such mode */
    if (launch->options->flags & GW_AGENT_OFFLINE)
        string_list_add(env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1");
    add_codex_settings(launch, env);
}

/* ---- Claude's ---- */

/* The protocol has no word for these. Claude's adapter passes them on; others ignore this. */
void put_claude_options(struct buf *out)
{
    static const char options[] = "{\"extraArgs\":{\"thinking-display\":\"summarized\"}}";
    static const char *const notices[][2] = {
        {"system", "init"},
        {"system", "api_retry"},
        {"system", "compact_boundary"},
        {"system", "task_started"},
        {"system", "task_notification"},
        {"system", "background_tasks_changed"},
        {"system", "session_state_changed"},
        {"result", NULL},
    };
    json_open_object(out, "claudeCode");
    json_put_source(out, "options", options, strlen(options));
    json_open_array(out, "emitRawSDKMessages");
    for (size_t i = 0; i < COUNT_OF(notices); i++) {
        json_open_object(out, NULL);
        json_put_text(out, "type", notices[i][0]);
        json_put_text(out, "subtype", notices[i][1]);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

/* The adapter replies to a prompt at the first result, so
 * the later ones, which follow the reports of subagents, are known only from here. */
bool read_claude_message(struct conversation *talk, struct json message)
{
    if (json_is(json_get(message, "type"), "result"))
        return !talk->turn.active || !talk->turn.finished || claude_read_result(talk, message);
    if (!json_is(json_get(message, "subtype"), "init"))
        return claude_read_system(talk, message);
    if (!talk->turn.begun)
        claude_warn_of_start(talk, message);
    talk->turn.begun = true;
    return true;
}

/* ---- Codex's ---- */

static void read_codex_retry(struct conversation *talk, struct json error)
{
    struct json cause = json_next(json_first(json_get(error, "codexErrorInfo"), JSON_OBJECT));
    const char *message = json_text_or(json_get(error, "message"), "error");
    report_retry(talk, (gw_event){
                           .text = json_text_or(json_get(error, "additionalDetails"), message),
                           .status = http_status(json_get(cause, "httpStatusCode")),
                       });
}

/* It is told as a call, with the title mcp__NAME__startup. */
static void read_codex_startup(struct conversation *talk, const char *title)
{
    char name[ID_SIZE];
    set_id(name, title + strlen("mcp__"));
    char *end = strstr(name, "__startup");
    if (end)
        *end = '\0';
    warn_of_mcp_server(talk, name, NULL);
}

/* A command's output comes only in pieces. It goes on through an interrupt, and past its turn. */
static void read_codex_terminal(struct conversation *talk, struct json update)
{
    struct json meta = json_get(update, "_meta");
    const char *id = json_text(json_get(update, "toolCallId"));
    if (!id || !talk->ready)
        return;
    if (json_exists(json_get(meta, "terminal_info")))
        note_background(talk, id, json_text_or(json_get(update, "title"), ""), 0);
    report_output(talk, id, json_get(json_get(meta, "terminal_output_delta"), "data"));
    if (json_exists(json_get(meta, "terminal_exit")))
        forget_background(talk, find_background(talk, id));
}

/* When a turn fails, the adapter says why as if that were the answer, and then "end_turn". */
bool read_codex_update(struct conversation *talk, struct json update)
{
    struct json own = json_get(json_get(update, "_meta"), "codex"), error = json_get(own, "error");
    const char *title = json_text(json_get(update, "title"));
    read_codex_terminal(talk, update);
    if (starts_with(json_text(json_get(update, "toolCallId")), "mcp_startup.")) {
        if (starts_with(title, "mcp__") && json_is(json_get(update, "status"), "failed"))
            read_codex_startup(talk, title);
    } else if (json_is(json_get(json_get(own, "threadStatus"), "type"), "systemError")) {
        talk->turn.broke = true;
    } else if (json_is_true(json_get(error, "willRetry")) && talk->turn.active) {
        read_codex_retry(talk, error);
    } else {
        return false;
    }
    return true;
}
