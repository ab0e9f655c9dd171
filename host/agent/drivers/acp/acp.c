/* The Agent Client Protocol, version 1: what we say to the agent. */
#include "host/agent/drivers/acp/acp.h"

#include <string.h>

static void command(const struct conversation *talk, const struct cli_launch *launch,
                    struct string_list *argv, struct string_list *env)
{
    (void)talk, (void)argv;
    if (launch->options->approve == GW_APPROVE_ALL)
        string_list_add(env, "IS_SANDBOX=1"); /* or Claude's adapter offers root no such mode */
    if (launch->options->flags & GW_AGENT_OFFLINE)
        string_list_add(env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1");
}

/* Writes an object of strings as [{"name", "value"}]. */
static void put_pairs(struct buf *out, const char *key, struct json object)
{
    json_open_array(out, key);
    JSON_EACH_MEMBER (name, object) {
        json_open_object(out, NULL);
        json_put_value(out, "name", name);
        json_put_value(out, "value", json_next(name));
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_mcp_server(struct buf *out, struct json name, struct json server)
{
    json_open_object(out, NULL);
    json_put_value(out, "name", name);
    if (json_exists(json_get(server, "url"))) {
        json_put_text(out, "type", json_text_or(json_get(server, "type"), "http"));
        json_put_value(out, "url", json_get(server, "url"));
        put_pairs(out, "headers", json_get(server, "headers"));
    } else {
        json_put_value(out, "command", json_get(server, "command"));
        json_open_array(out, "args");
        JSON_EACH (arg, json_get(server, "args"))
            json_put_value(out, NULL, arg);
        json_close_array(out);
        put_pairs(out, "env", json_get(server, "env"));
    }
    json_close_object(out);
}

/* The protocol has no word for these. Claude's adapter passes them on; others ignore this. */
static void put_claude_options(struct buf *out)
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
    json_open_object(out, "_meta");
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
    json_close_object(out);
}

static void open_session(const struct conversation *talk, const struct cli_launch *launch,
                         struct json capabilities, struct buf *out)
{
    if (*talk->id) {
        /* Loading also replays the whole history. */
        bool quietly =
            json_is_set(json_get(json_get(capabilities, "sessionCapabilities"), "resume"));
        rpc_request(out, quietly ? "session/resume" : "session/load", "resume", "");
        json_put_text(out, "sessionId", talk->id);
    } else {
        rpc_request(out, "session/new", "open", "");
    }
    json_put_text(out, "cwd", launch->cwd);
    put_claude_options(out);

    struct json_doc doc = {0};
    json_open_array(out, "mcpServers");
    JSON_EACH_MEMBER (name, parse_own(&doc, launch->mcp_servers, out))
        put_mcp_server(out, name, json_next(name));
    json_close_array(out);
    json_doc_free(&doc);
    line_end(out);
}

/* Modes are the agent's own. Where none of these is on offer, the host answers in its stead. */
static bool set_mode(const struct conversation *talk, gw_approve approve, struct json settings,
                     struct buf *out)
{
    static const struct {
        gw_approve approve;
        const char *id;
    } known[] = {
        {GW_APPROVE_ALL, "bypassPermissions"},
        {GW_APPROVE_ALL, "full-access"},
        {GW_APPROVE_ALL, "yolo"},
        {GW_APPROVE_EDITS, "acceptEdits"},
        {GW_APPROVE_EDITS, "autoEdit"},
        {GW_APPROVE_ASK, "default"},
    };
    struct json modes = json_get(settings, "modes");
    JSON_EACH (mode, json_get(modes, "availableModes")) {
        for (size_t i = 0; i < COUNT_OF(known); i++) {
            if (known[i].approve != approve || !json_is(json_get(mode, "id"), known[i].id))
                continue;
            if (json_is(json_get(modes, "currentModeId"), known[i].id))
                return false;
            rpc_request(out, "session/set_mode", "mode", "");
            json_put_text(out, "sessionId", talk->id);
            json_put_text(out, "modeId", known[i].id);
            line_end(out);
            return true;
        }
    }
    return false;
}

/* An agent that has no such setting answers with an error, which fails the start. */
static bool set_model(const struct conversation *talk, const char *model, struct json settings,
                      struct buf *out)
{
    if (!model)
        return false;
    const char *id = "model";
    JSON_EACH (option, json_get(settings, "configOptions")) {
        if (json_is(json_get(option, "category"), "model"))
            id = json_text_or(json_get(option, "id"), id);
    }
    rpc_request(out, "session/set_config_option", "model", "");
    json_put_text(out, "sessionId", talk->id);
    json_put_text(out, "configId", id);
    json_put_text(out, "value", model);
    line_end(out);
    return true;
}

static bool greet_with(const struct conversation *talk, const struct cli_launch *launch,
                       struct json offers, struct buf *out)
{
    const gw_agent_options *options = launch->options;
    switch ((enum acp_step)talk->step) {
    case ACP_START:
        rpc_request(out, "initialize", "initialize", "");
        json_put_u64(out, "protocolVersion", ACP_VERSION);
        json_put_source(out, "clientCapabilities", "{}", 2);
        line_end(out);
        return true;
    case ACP_INITIALIZED:
    case ACP_NOT_RESUMED:
        open_session(talk, launch, offers, out);
        return true;
    case ACP_OPENED:
        return set_mode(talk, options->approve, offers, out) ||
               set_model(talk, options->model, offers, out);
    case ACP_MODE_SET:
        return set_model(talk, options->model, offers, out);
    default:
        return false;
    }
}

static bool greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out)
{
    struct json_doc doc = {0};
    bool more = greet_with(talk, launch, parse_own(&doc, buf_text(&talk->offers), out), out);
    json_doc_free(&doc);
    return more;
}

static void prompt(const struct conversation *talk, const struct cli_launch *launch,
                   const struct prompt *prompt, struct buf *out)
{
    const char *instructions = launch->options->instructions;
    rpc_request(out, "session/prompt", "prompt", prompt->nonce);
    json_put_text(out, "sessionId", talk->id);
    json_open_array(out, "prompt");
    /* There is no system prompt, so they go before the first prompt that this process gets. */
    if (instructions && !talk->turn_offset && !prompt->compact)
        put_text_block(out, "text", instructions);
    for (size_t i = 0; i < prompt->image_count; i++) {
        json_open_object(out, NULL);
        json_put_text(out, "type", "image");
        json_put_text(out, "mimeType", prompt->images[i].media_type);
        put_image_data(out, "data", &prompt->images[i], false);
        json_close_object(out);
    }
    if (*prompt->text || prompt->compact) {
        json_open_object(out, NULL);
        json_put_text(out, "type", "text");
        put_prompt_text(out, "text", prompt);
        json_close_object(out);
    }
    json_close_array(out);
    line_end(out);
}

/* With a NULL `option`, the question is called off. */
static void put_outcome(struct buf *out, const struct cli_request *request, const char *option)
{
    rpc_result(out, request->wire_id);
    json_open_object(out, "outcome");
    json_put_text(out, "outcome", option ? "selected" : "cancelled");
    json_put_text(out, "optionId", option);
    json_close_object(out);
    line_end(out);
}

static bool interrupt(const struct conversation *talk, const char *nonce, struct buf *out)
{
    (void)nonce;
    /* Claude's adapter says "cancelled" of a prompt that it has only queued, and then runs it. */
    if (talk->can_steer && !talk->turn.begun && !talk->turn.engaged)
        return false;
    rpc_notification(out, "session/cancel");
    json_put_text(out, "sessionId", talk->id);
    line_end(out);
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (request->kind == REQUEST_APPROVAL && !request->answered)
            put_outcome(out, request, NULL);
    }
    return true;
}

static const char *option_of_kind(struct json options, const char *kind)
{
    JSON_EACH (option, options) {
        if (json_is(json_get(option, "kind"), kind))
            return json_text(json_get(option, "optionId"));
    }
    return NULL;
}

static void answer(const struct cli_request *request, const struct cli_launch *launch,
                   const struct cli_answer *answer, struct buf *out)
{
    (void)launch;
    if (request->kind != REQUEST_APPROVAL) {
        rpc_refuse(out, request->wire_id);
        return;
    }
    struct json_doc doc = {0};
    struct json options = parse_own(&doc, request->asked->event.text, out);
    const char *option = option_of_kind(options, answer->yes ? "allow_once" : "reject_once");
    if (!option)
        option = option_of_kind(options, answer->yes ? "allow_always" : "reject_always");
    put_outcome(out, request, option);
    json_doc_free(&doc);
}

const struct driver acp_driver = {
    .name = "acp",
    .title = "the ACP agent",
    .uptake_ms = 3 * SECOND_MS,
    .input_cues = {.begin = {"\"method\":\"session/prompt\""}},
    /* The step is one of Claude's adapter, and the end is the id of a prompt's reply. */
    .output_cues = {.step = {"\"subtype\":\"task_notification\"", "\"subtype\":\"success\""},
                    .end = {"\"prompt-"}},
    .command = command,
    .read_output = acp_read_output,
    .read_input = acp_read_input,
    .greet = greet,
    .prompt = prompt,
    .interrupt = interrupt,
    .answer = answer,
};
