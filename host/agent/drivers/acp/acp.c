/* The Agent Client Protocol, version 1: what we say to the agent. */
#include "host/agent/drivers/acp/acp.h"

#include <string.h>

#define CLIENT_CAPABILITIES "{\"session\":{\"compaction\":{},\"notices\":{}}}"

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

static bool is_supported(struct json server, struct json capabilities)
{
    const char *transport = json_text_or(json_get(server, "type"), "http");
    return !json_exists(json_get(server, "url")) ||
           json_is_true(json_get(json_get(capabilities, "mcpCapabilities"), transport));
}

/* An agent must not be sent a transport that it lacks. Those left out are named for the journal. */
static void put_servers_and_meta(const struct cli_launch *launch, struct json capabilities,
                                 struct buf *out)
{
    struct json_doc doc = {0};
    struct json servers = parse_own(&doc, launch->mcp_servers, out);
    json_open_array(out, "mcpServers");
    JSON_EACH_MEMBER (name, servers) {
        if (is_supported(json_next(name), capabilities))
            put_mcp_server(out, name, json_next(name));
    }
    json_close_array(out);

    json_open_object(out, "_meta");
    put_claude_options(out);
    json_open_array(out, ACP_LEFT_OUT);
    JSON_EACH_MEMBER (name, servers) {
        if (!is_supported(json_next(name), capabilities))
            json_put_value(out, NULL, name);
    }
    json_close_array(out);
    json_close_object(out);
    json_doc_free(&doc);
}

static void put_system_prompt(struct buf *out, const char *instructions)
{
    json_open_object(out, "systemPrompt");
    json_put_text(out, "mode", "append");
    json_open_array(out, "content");
    put_text_block(out, "text", instructions);
    json_close_array(out);
    json_close_object(out);
}

static void open_session(const struct conversation *talk, const struct cli_launch *launch,
                         struct json capabilities, struct buf *out)
{
    struct json offers = json_get(capabilities, "sessionCapabilities");
    if (*talk->id) {
        /* Loading also replays the whole history. */
        bool quietly = json_is_set(json_get(offers, "resume"));
        rpc_request(out, quietly ? "session/resume" : "session/load", "resume", "");
        json_put_text(out, "sessionId", talk->id);
    } else {
        rpc_request(out, "session/new", "open", "");
    }
    json_put_text(out, "cwd", launch->cwd);
    if (launch->options->instructions && json_is_set(json_get(offers, "systemPrompt")))
        put_system_prompt(out, launch->options->instructions);
    put_servers_and_meta(launch, capabilities, out);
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
        {GW_APPROVE_ALL, "agent-full-access"},
        {GW_APPROVE_ALL, "yolo"},
        {GW_APPROVE_EDITS, "acceptEdits"},
        {GW_APPROVE_EDITS, "autoEdit"},
        {GW_APPROVE_ASK, "default"},
        /* In Codex's other modes, a command may change files unasked. */
        {GW_APPROVE_EDITS, "read-only"},
        {GW_APPROVE_ASK, "read-only"},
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

/* Or the agent pays the model to think of one. The reply is not waited for. */
static void set_title(const struct conversation *talk, const char *title, struct buf *out)
{
    rpc_request(out, "session/set_title", "title", "");
    json_put_text(out, "sessionId", talk->id);
    json_put_text(out, "title", title);
    line_end(out);
}

static bool greet_with(const struct conversation *talk, const struct cli_launch *launch,
                       struct json offers, struct buf *out)
{
    const gw_agent_options *options = launch->options;
    switch ((enum acp_step)talk->step) {
    case ACP_START:
        rpc_request(out, "initialize", "initialize", "");
        json_put_u64(out, "protocolVersion", ACP_VERSION);
        json_put_source(out, "clientCapabilities", CLIENT_CAPABILITIES,
                        strlen(CLIENT_CAPABILITIES));
        line_end(out);
        return true;
    case ACP_LOGIN_WANTED:
        rpc_request(out, "authenticate", "login", "");
        json_put_text(out, "methodId", talk->login);
        line_end(out);
        return true;
    case ACP_INITIALIZED:
    case ACP_LOGGED_IN:
    case ACP_NOT_RESUMED:
        open_session(talk, launch, offers, out);
        return true;
    case ACP_OPENED:
        if (talk->takes_title)
            set_title(talk, options->session, out);
        return set_mode(talk, options->approve, offers, out) ||
               set_model(talk, options->model, offers, out);
    case ACP_MODE_SET:
        return set_model(talk, options->model, offers, out);
    default:
        return false;
    }
}

bool acp_greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out)
{
    struct json_doc doc = {0};
    bool more = greet_with(talk, launch, parse_own(&doc, buf_text(&talk->offers), out), out);
    json_doc_free(&doc);
    return more;
}

void acp_prompt(const struct conversation *talk, const struct cli_launch *launch,
                const struct prompt *prompt, struct buf *out)
{
    const char *instructions = launch->options->instructions;
    rpc_request(out, "session/prompt", "prompt", prompt->nonce);
    json_put_text(out, "sessionId", talk->id);
    json_open_array(out, "prompt");
    /* With no system prompt, they go before the first prompt that this process gets. */
    if (instructions && !talk->takes_instructions && !talk->turn_offset && !prompt->compact)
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

bool acp_interrupt(const struct conversation *talk, const char *nonce, struct buf *out)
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

static void put_host_result(struct buf *out, const struct cli_request *request,
                            const struct cli_answer *answer)
{
    rpc_notification(out, HOST_RESULT_METHOD);
    json_put_source(out, "call", request->wire_id, strlen(request->wire_id));
    json_open_object(out, "result");
    put_tool_result(out, answer);
    json_close_object(out);
    line_end(out);
}

void acp_answer(const struct cli_request *request, const struct cli_launch *launch,
                const struct cli_answer *answer, struct buf *out)
{
    (void)launch;
    if (request->kind == REQUEST_TOOL) {
        put_host_result(out, request, answer);
        return;
    }
    if (request->kind == REQUEST_CHORE) {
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

static bool read_output(struct conversation *talk, struct json line)
{
    return acp_read_output(talk, line, acp_driver.name);
}

const struct driver acp_driver = {
    .name = "acp",
    .title = "the ACP agent",
    .abilities = CALLS_HOST_BY_MCP,
    .uptake_ms = 3 * SECOND_MS,
    ACP_CUES,
    .relayable = KINDS(&anthropic_token, &anthropic_key, &codex_key, &openai_key),
    .objection = adapters_objection,
    .command = adapters_command,
    .read_output = read_output,
    .read_input = acp_read_input,
    .greet = acp_greet,
    .prompt = acp_prompt,
    .interrupt = acp_interrupt,
    .answer = acp_answer,
};
