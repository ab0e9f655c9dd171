/* Codex's app-server protocol: how it is launched, and what we say to it. */
#include "host/agent/drivers/codex/codex.h"

#include <stdio.h>
#include <string.h>

#define VERSION "0.177.3"

static const struct cli_package packages[] = {
    {"x86_64", LIBC_NONE, "@openai/codex", VERSION "-linux-x64",
     "vendor/x86_64-unknown-linux-musl/bin/codex",
     "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpG"
     "memNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg=="},
    {"aarch64", LIBC_NONE, "@openai/codex", VERSION "-linux-arm64",
     "vendor/aarch64-unknown-linux-musl/bin/codex",
     "sha512-UKpOueFYuSQzb9g004tLHgrGbTTBSQ9NVU5AOLxI+urQ"
     "kaXayKKrEUj5SJtnmdmm8ADSboSICNIT3EUplwoXPA=="},
    {0},
};

static const struct cli_release release = {
    .version = VERSION, .disk_mb = 600, .packages = packages};

static void command(const struct conversation *talk, const struct cli_launch *launch,
                    struct string_list *argv, struct string_list *env)
{
    (void)talk, (void)env;
    string_list_add(argv, "app-server");
    /* Or a model that cannot be reached is waited for without end. */
    string_list_add(argv, "--disable=unbounded_connection_retries");
    /* A login shell would replace the job's PATH, and read the profile of whoever runs it. */
    string_list_add(argv, "--config=allow_login_shell=false");
    string_list_add(argv, "--config=features.shell_snapshot=false");
    string_list_add(argv, "--config=model_reasoning_summary=auto"); /* the default is none */
    /* With a goal it would begin turn after turn, once ours had ended. */
    string_list_add(argv, "--config=features.goals=false");
    /* Or a turn begins without the tools of a server that takes over a second to start. */
    if (launch->options->host_mcp_servers)
        string_list_add(argv, "--config=mcp_optional_startup_grace_ms=0");
    if (launch->options->flags & GW_AGENT_PLANS)
        string_list_add(argv, "--config=tools.update_plan.enabled=true");
    bool offline = launch->options->flags & GW_AGENT_OFFLINE;
    if (offline) {
        string_list_add(argv, "--config=web_search=disabled");
        string_list_add(argv, "--config=analytics.enabled=false");
    }
    if (launch->base_url || offline) {
        /* These need a ChatGPT login and the web, and would only try the network. */
        string_list_add(argv, "--disable=plugins");
        string_list_add(argv, "--disable=apps");
    }
}

static void put_provider(struct buf *out, const char *base_url)
{
    json_put_text(out, "model_provider", CODEX_PROVIDER);
    put_codex_provider(out, "model_providers." CODEX_PROVIDER, base_url, OPENAI_KEY_VARIABLE);
    json_open_array(out, "shell_environment_policy.exclude");
    json_put_text(out, NULL, OPENAI_KEY_VARIABLE);
    json_close_array(out);
}

static void put_mcp_servers(struct buf *out, const char *servers)
{
    struct json_doc doc = {0};
    json_open_object(out, "mcp_servers");
    JSON_EACH_MEMBER (name, parse_own(&doc, servers, out)) {
        struct json server = json_next(name);
        json_open_object(out, json_text(name));
        json_put_value(out, "command", json_get(server, "command"));
        json_put_value(out, "args", json_get(server, "args"));
        json_put_value(out, "env", json_get(server, "env"));
        json_put_value(out, "url", json_get(server, "url"));
        json_put_value(out, "http_headers", json_get(server, "headers"));
        json_close_object(out);
    }
    json_close_object(out);
    json_doc_free(&doc);
}

/* No policy of Codex's lets edits through and asks about commands, but a hook can. It runs only the
 * hooks that it trusts, by the hash that `hooks/list` gives; where that differs, the host answers.
 */
static void put_edits_hook(struct buf *out)
{
    static const char command[] =
        "echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\","
        "\"decision\":{\"behavior\":\"allow\"}}}' ";
    static const char trust[] =
        "{\"/<session-flags>/config.toml:permission_request:0:0\":{\"trusted_hash\":"
        "\"sha256:a0e3cdfb6d17309098fad9caa83d1c20a2a88a7c020bd3f869b01451094888eb\"}}";
    json_open_array(out, "hooks.PermissionRequest");
    json_open_object(out, NULL);
    json_put_text(out, "matcher", "^apply_patch$");
    json_open_array(out, "hooks");
    json_open_object(out, NULL);
    json_put_text(out, "type", "command");
    json_put_text(out, "command", command);
    json_close_object(out);
    json_close_array(out);
    json_close_object(out);
    json_close_array(out);
    json_put_source(out, "hooks.state", trust, strlen(trust));
}

static void put_tools(struct buf *out, const gw_tool *const *tools)
{
    json_open_array(out, "dynamicTools");
    for (; *tools; tools++) {
        json_open_object(out, NULL);
        json_put_text(out, "type", "function");
        put_tool(out, *tools);
        json_close_object(out);
    }
    json_close_array(out);
}

static void open_thread(const struct conversation *talk, const struct cli_launch *launch,
                        struct buf *out)
{
    const gw_agent_options *options = launch->options;
    if (*talk->id) {
        rpc_request(out, talk->forks ? "thread/fork" : "thread/resume", "resume", "");
        json_put_text(out, "threadId", talk->id);
        json_put_text(out, "lastTurnId", talk->forks ? talk->point.entry : NULL);
        json_put_bool(out, "excludeTurns", true);
    } else {
        rpc_request(out, "thread/start", "open", "");
        if (options->tools)
            put_tools(out, options->tools);
    }
    json_put_text(out, "cwd", launch->cwd);
    json_put_text(out, "model", options->model);
    json_put_text(out, "modelProvider", launch->base_url ? CODEX_PROVIDER : NULL);
    json_put_text(out, "developerInstructions", options->instructions);
    json_put_text(out, "approvalPolicy",
                  options->approve == GW_APPROVE_ALL ? "never" : "untrusted");
    json_put_text(out, "sandbox", "danger-full-access"); /* no second sandbox inside ours */
    json_open_object(out, "config");
    if (launch->base_url)
        put_provider(out, launch->base_url);
    if (launch->mcp_servers)
        put_mcp_servers(out, launch->mcp_servers);
    if (options->approve == GW_APPROVE_EDITS)
        put_edits_hook(out);
    json_close_object(out);
    line_end(out);
}

static void initialize(struct buf *out)
{
    rpc_request(out, "initialize", "initialize", "");
    json_open_object(out, "clientInfo");
    json_put_text(out, "name", "gangway");
    json_put_text(out, "version", GW_VERSION);
    json_close_object(out);
    json_open_object(out, "capabilities");
    json_put_bool(out, "experimentalApi", true); /* for host tools, and to stop commands */
    json_close_object(out);
    line_end(out);
}

static void add_skills(const char *folder, struct buf *out)
{
    struct buf root = {0};
    out->failed |= !buf_printf(&root, "%s/" SKILLS_PATH, folder);
    rpc_request(out, "skills/extraRoots/set", "skills", "");
    json_open_array(out, "extraRoots");
    json_put_text(out, NULL, buf_text(&root));
    json_close_array(out);
    line_end(out);
    buf_free(&root);
}

static bool greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out)
{
    switch ((enum codex_step)talk->step) {
    case CODEX_START:
        initialize(out);
        return true;
    case CODEX_INITIALIZED:
        rpc_notification(out, "initialized");
        line_end(out);
        if (launch->skills)
            add_skills(launch->skills, out);
        open_thread(talk, launch, out);
        return true;
    case CODEX_NOT_RESUMED:
        open_thread(talk, launch, out);
        return true;
    default:
        return false;
    }
}

static void put_input(struct buf *out, const struct prompt *prompt)
{
    json_open_array(out, "input");
    for (size_t i = 0; i < prompt->image_count; i++) {
        json_open_object(out, NULL);
        json_put_text(out, "type", "image");
        put_image_data(out, "url", &prompt->images[i], true);
        json_close_object(out);
    }
    if (*prompt->text)
        put_text_block(out, "text", prompt->text);
    json_close_array(out);
}

/* During a turn, a second turn/start steers it. */
static void prompt(const struct conversation *talk, const struct cli_launch *launch,
                   const struct prompt *prompt, struct buf *out)
{
    const char *schema = launch->options->output_schema;
    rpc_request(out, prompt->compact ? "thread/compact/start" : "turn/start", "prompt",
                prompt->nonce);
    json_put_text(out, "threadId", talk->id);
    if (!prompt->compact) {
        put_input(out, prompt);
        if (schema)
            json_put_source(out, "outputSchema", schema, strlen(schema));
    }
    line_end(out);
}

/* With a NULL `turn`, that is over, but its commands may not be. */
static void interrupt_thread(const char *thread, const char *turn, const char *nonce,
                             struct buf *out)
{
    char tag[NONCE_LEN + 24]; /* the place in `out` keeps the requests' ids apart */
    (void)snprintf(tag, sizeof tag, "%s-%zu", nonce, out->len);
    if (turn) {
        rpc_request(out, "turn/interrupt", "interrupt", tag);
        json_put_text(out, "threadId", thread);
        json_put_text(out, "turnId", turn);
        line_end(out);
    }
    /* An interrupt alone leaves the command running. */
    rpc_request(out, "thread/backgroundTerminals/clean", "clean", tag);
    json_put_text(out, "threadId", thread);
    line_end(out);
}

static bool interrupt(const struct conversation *talk, const char *nonce, struct buf *out)
{
    const struct turn_state *turn = &talk->turn;
    bool is_between = turn->finished && !turn->awaiting;
    if (!turn->engaged && !is_between)
        return false;
    interrupt_thread(talk->id, turn->engaged ? turn->id : NULL, nonce, out);
    LIST_EACH (struct subagent, subagent, &talk->subagents, link) {
        if (subagent->working && *subagent->turn_id && !subagent->interrupted)
            interrupt_thread(subagent->id, subagent->turn_id, nonce, out);
    }
    return true;
}

static void answer(const struct cli_request *request, const struct cli_launch *launch,
                   const struct cli_answer *answer, struct buf *out)
{
    (void)launch;
    if (request->kind == REQUEST_CHORE) {
        rpc_refuse(out, request->wire_id);
        return;
    }
    rpc_result(out, request->wire_id);
    if (request->kind == REQUEST_TOOL) {
        json_put_bool(out, "success", answer->yes);
        json_open_array(out, "contentItems");
        put_text_block(out, "inputText", answer->text);
        json_close_array(out);
    } else {
        bool for_mcp = *request->asked->event.text;
        json_put_text(out, for_mcp ? "action" : "decision", answer->yes ? "accept" : "decline");
    }
    line_end(out);
}

const struct driver codex_driver = {
    .name = "codex",
    .title = "Codex",
    .abilities = CAN_CAP_TOKENS | CAN_FIT_SCHEMA | CAN_LOAD_SKILLS | CAN_FORK,
    .input_cues = {.begin = {"\"method\":\"turn/start\"", "\"method\":\"thread/compact/start\""}},
    .output_cues = {.begin = {"\"method\":\"turn/started\""},
                    .step = {"\"type\":\"notLoaded\"", "\"type\":\"systemError\""},
                    .end = {"\"method\":\"turn/completed\""}},
    .home_state = "/.codex",
    .model = &codex_model,
    .release = &release,
    .wrap = &codex_wrap,
    .tui = &codex_tui,
    .command = command,
    .read_output = codex_read_output,
    .read_remnant = codex_read_remnant,
    .read_input = codex_read_input,
    .greet = greet,
    .prompt = prompt,
    .interrupt = interrupt,
    .answer = answer,
};
