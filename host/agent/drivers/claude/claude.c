/* Claude Code's stream-json protocol: how it is launched, and what we say to it. */
#include "host/agent/drivers/claude/claude.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VERSION "2.1.358"

static const struct cli_package packages[] = {
    {"x86_64", LIBC_GNU, "@anthropic-ai/claude-code-linux-x64", VERSION, "claude",
     "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5"
     "ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA=="},
    {"x86_64", LIBC_MUSL, "@anthropic-ai/claude-code-linux-x64-musl", VERSION, "claude",
     "sha512-4tCEWyxuCRkLzTjMtkGpLcbHZPBKBbZ0Wv/EgXGQEln1"
     "CGYOmo1Vv6lJ50dzXUAMryX0qF7YQp/BMDDna7eqxA=="},
    {"aarch64", LIBC_GNU, "@anthropic-ai/claude-code-linux-arm64", VERSION, "claude",
     "sha512-Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQ"
     "fiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg=="},
    {"aarch64", LIBC_MUSL, "@anthropic-ai/claude-code-linux-arm64-musl", VERSION, "claude",
     "sha512-5Pep2fW9+VIUCm02ZZGPMealGtbLFRvCQQFboxEml0q3"
     "SxGb4UXFzBtRb5LKW27aqBVRjmW40K/06P6ADmOGdA=="},
    {0},
};

static const struct cli_release release = {
    .version = VERSION, .disk_mb = 500, .packages = packages};

/* It skips a server that has a URL and no type. */
static void put_mcp_server(struct buf *out, const char *name, struct json server)
{
    json_open_object(out, name);
    JSON_EACH_MEMBER (key, server) {
        if (json_text(key) && json_is_set(json_next(key)))
            json_put_value(out, json_text(key), json_next(key));
    }
    if (!json_is_set(json_get(server, "type")) && !json_is_set(json_get(server, "command")))
        json_put_text(out, "type", "http");
    json_close_object(out);
}

static void mcp_file(const char *servers, struct buf *out)
{
    struct json_doc doc = {0};
    json_open_object(out, NULL);
    json_open_object(out, "mcpServers");
    JSON_EACH_MEMBER (name, parse_own(&doc, servers, out))
        put_mcp_server(out, json_text(name), json_next(name));
    json_close_object(out);
    json_close_object(out);
    json_doc_free(&doc);
}

void claude_add_options(const struct cli_launch *launch, struct string_list *argv,
                        struct string_list *env)
{
    const gw_agent_options *options = launch->options;
    const char *mode = options->approve == GW_APPROVE_ALL     ? "bypassPermissions"
                       : options->approve == GW_APPROVE_EDITS ? "acceptEdits"
                                                              : "default";
    string_list_printf(argv, "--permission-mode=%s", mode);
    if (options->approve == GW_APPROVE_ALL)
        string_list_add(env, "IS_SANDBOX=1"); /* or it refuses this mode to root */
    string_list_add(env, "DISABLE_AUTOUPDATER=1");
    /* A closed network may drop packets, so that each such request would wait for its time-out. */
    if (options->flags & GW_AGENT_OFFLINE)
        string_list_add(env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1");
    /* The model's provider runs this tool, so the relay would open the web. */
    if (options->flags & GW_AGENT_OFFLINE && options->flags & GW_AGENT_KEY_ON_HOST)
        string_list_add(argv, "--disallowedTools=WebSearch");
    if (options->model)
        string_list_printf(argv, "--model=%s", options->model);
    if (launch->mcp_file)
        string_list_printf(argv, "--mcp-config=%s", launch->mcp_file);
    if (launch->skills)
        string_list_printf(argv, "--add-dir=%s", launch->skills);
}

static void add_caps(const gw_agent_options *options, struct string_list *argv)
{
    if (options->max_steps)
        string_list_printf(argv, "--max-turns=%" PRIu64, options->max_steps);
    if (options->max_cost_usd > 0) {
        struct buf number = {0}; /* printf would follow the caller's locale */
        json_put_double(&number, NULL, options->max_cost_usd);
        argv->failed |= number.failed;
        string_list_printf(argv, "--max-budget-usd=%s", buf_text(&number));
        buf_free(&number);
    }
}

static void command(const struct conversation *talk, const struct cli_launch *launch,
                    struct string_list *argv, struct string_list *env)
{
    static const char *const fixed[] = {
        "--print",   "--input-format=stream-json", "--output-format=stream-json",
        "--verbose", "--include-partial-messages", "--permission-prompt-tool=stdio",
        NULL};
    const gw_agent_options *options = launch->options;
    string_list_add_all(argv, fixed);
    claude_add_options(launch, argv, env);
    add_caps(options, argv);
    string_list_add(argv, "--thinking-display=summarized"); /* or current models leave it out */
    string_list_add(env, "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS=1");
    /* Or, behind a gateway or our relay, a tool's input comes in bursts. */
    if (launch->base_url)
        string_list_add(env, "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING=1");
    if (options->flags & GW_AGENT_PLANS)
        string_list_add(env, "CLAUDE_CODE_ENABLE_TODO_TOOLS=1");
    /* These wait for a person in any mode. */
    if (options->approve == GW_APPROVE_ALL)
        string_list_add(argv, "--disallowedTools=AskUserQuestion,EnterPlanMode");
    if (options->tools)
        string_list_add(argv, "--allowedTools=mcp__" CLAUDE_HOST_SERVER);
    if (*talk->id)
        string_list_printf(argv, "--resume=%s", talk->id);
    if (*talk->id && talk->forks) {
        string_list_add(argv, "--fork-session");
        string_list_printf(argv, "--resume-session-at=%s", talk->point.entry);
    }
    /* Otherwise a resumed conversation keeps the instructions that it began with. */
    if (*talk->id && options->instructions)
        string_list_add(argv, "--system-prompt-snapshot=off");
}

static void open_request(struct buf *out, const char *subtype, const char *id)
{
    json_open_object(out, NULL);
    json_put_text(out, "type", "control_request");
    json_put_text(out, "request_id", id);
    json_open_object(out, "request");
    json_put_text(out, "subtype", subtype);
}

static bool greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out)
{
    const gw_agent_options *options = launch->options;
    if (talk->ready)
        return false;
    open_request(out, "initialize", "initialize");
    json_put_text(out, "appendSystemPrompt", options->instructions);
    json_put_bool(out, "forwardSubagentText", true); /* or nested ones go unseen, and uncounted */
    if (options->output_schema)
        json_put_source(out, "jsonSchema", options->output_schema, strlen(options->output_schema));
    if (options->tools) {
        json_open_array(out, "sdkMcpServers");
        json_put_text(out, NULL, CLAUDE_HOST_SERVER);
        json_close_array(out);
    }
    line_end(out);
    return true;
}

/* The text comes last, where Claude Code looks for a command. */
static void put_blocks(struct buf *out, const struct prompt *prompt)
{
    json_open_array(out, "content");
    for (size_t i = 0; i < prompt->image_count; i++) {
        json_open_object(out, NULL);
        json_put_text(out, "type", "image");
        json_open_object(out, "source");
        json_put_text(out, "type", "base64");
        json_put_text(out, "media_type", prompt->images[i].media_type);
        put_image_data(out, "data", &prompt->images[i], false);
        json_close_object(out);
        json_close_object(out);
    }
    if (*prompt->text)
        put_text_block(out, "text", prompt->text);
    json_close_array(out);
}

static void prompt(const struct conversation *talk, const struct cli_launch *launch,
                   const struct prompt *prompt, struct buf *out)
{
    (void)talk, (void)launch;
    const char *n = prompt->nonce;
    buf_printf(out, "{\"type\":\"user\",\"uuid\":\"%.8s-%.4s-4%.3s-8%.3s-%.12s\"", n, n + 8, n + 13,
               n + 17, n + 20);
    json_open_object(out, "message");
    json_put_text(out, "role", "user");
    if (prompt->image_count)
        put_blocks(out, prompt);
    else
        put_prompt_text(out, "content", prompt);
    line_end(out);
}

static bool interrupt(const struct conversation *talk, const char *nonce, struct buf *out)
{
    (void)talk;
    open_request(out, "interrupt", nonce);
    json_put_bool(out, "cancel_queued", true);
    line_end(out);
    return true;
}

static void put_decision(struct buf *out, const struct cli_answer *answer)
{
    json_put_text(out, "behavior", answer->yes ? "allow" : "deny");
    if (!answer->yes)
        json_put_text(out, "message", answer->text);
    else if (answer->input)
        json_put_source(out, "updatedInput", answer->input, strlen(answer->input));
}

static void put_mcp_response(struct buf *out, struct json message, const struct cli_launch *launch,
                             const struct cli_answer *answer)
{
    json_open_object(out, "mcp_response");
    json_put_text(out, "jsonrpc", "2.0");
    /* It waits for an answer even to a notification. */
    if (json_is_set(json_get(message, "id")))
        json_put_value(out, "id", json_get(message, "id"));
    else
        json_put_u64(out, "id", 0);
    json_open_object(out, "result");
    put_mcp_result(out, message, launch->options->tools, answer);
    json_close_object(out);
    json_close_object(out);
}

static void answer(const struct cli_request *request, const struct cli_launch *launch,
                   const struct cli_answer *answer, struct buf *out)
{
    struct json_doc doc = {0};
    struct json message = parse_own(&doc, request->asked->event.text, out);
    bool served = request->kind == REQUEST_APPROVAL || json_exists(message);
    buf_printf(out, "{\"type\":\"control_response\",\"response\":{\"request_id\":%s",
               request->wire_id);
    json_put_text(out, "subtype", served ? "success" : "error");
    if (served) {
        json_open_object(out, "response");
        if (request->kind == REQUEST_APPROVAL)
            put_decision(out, answer);
        else
            put_mcp_response(out, message, launch, answer);
        json_close_object(out);
    } else {
        json_put_text(out, "error", "Gangway does not serve this request");
    }
    line_end(out);
    json_doc_free(&doc);
}

const struct driver claude_driver = {
    .name = "claude",
    .title = "Claude Code",
    .abilities = CAN_CAP_COST | CAN_CAP_TOKENS | CAN_CAP_STEPS | CAN_FIT_SCHEMA | CAN_LOAD_SKILLS |
                 CAN_REPLACE_INPUT | CAN_ACCEPT_EDITS | CAN_FORK,
    .input_cues = {.begin = {"{\"type\":\"user\",\"uuid\":"}},
    .output_cues = {.begin = {"\"subtype\":\"init\""},
                    .step = {"\"subtype\":\"task_notification\""},
                    .end = {"\"type\":\"result\"", "\"state\":\"cancelled\""}},
    .home_state = "/.claude*",
    .model = &claude_model,
    .release = &release,
    .wrap = &claude_wrap,
    .tui = &claude_tui,
    .mcp_file = mcp_file,
    .command = command,
    .read_output = claude_read_output,
    .read_input = claude_read_input,
    .greet = greet,
    .prompt = prompt,
    .interrupt = interrupt,
    .answer = answer,
};
