/* Claude Code, as its SDKs and shell scripts run it. */
#include "host/agent/drivers/wrap.h"

#include "host/agent/drivers/claude/claude.h"

static const struct cli_option options[] = {
    {"--input-format", .role = VALUE_TEXT, .value_start = "stream-json", .traits = READS_LINES},
    {"--output-format", .role = VALUE_TEXT, .value_start = "stream-json", .traits = PRINTS_LINES},
    {"--system-prompt", .role = VALUE_TEXT},
    {"--append-system-prompt", .role = VALUE_TEXT},
    {"--name", "-n", .role = VALUE_TEXT},
    {"--system-prompt-file", .role = VALUE_READ},
    {"--append-system-prompt-file", .role = VALUE_READ},
    {"--settings", .role = VALUE_READ},
    {"--agents", .role = VALUE_READ},
    {"--mcp-config", .role = VALUE_READ, .takes_many = true},
    {"--plugin-dir", .role = VALUE_READ},
    {"--plugin-dir-no-mcp", .role = VALUE_READ},
    {"--debug-file", .role = VALUE_WRITTEN},
    {"--add-dir", .role = VALUE_FOLDER, .takes_many = true},
    {"--project-config-root", .role = VALUE_FOLDER},
    /* These matter only since a prompt may follow them. */
    {.name = "-p"},
    {.name = "--print"},
    {.name = "--verbose"},
    {.name = "--continue"},
    {.name = "--dangerously-skip-permissions"},
    {"--allowedTools", "--allowed-tools", VALUE_TEXT, .takes_many = true},
    {"--disallowedTools", "--disallowed-tools", VALUE_TEXT, .takes_many = true},
    {"--tools", .role = VALUE_TEXT, .takes_many = true},
    {0},
};

static const char *const variables[] = {
    /* What the SDKs set. */
    "CLAUDE_AGENT_SDK_*",
    "CLAUDE_CODE_SDK_*",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_QUESTION_PREVIEW_FORMAT",
    "BUN_ENABLE_CRASH_REPORTING",
    /* Models, limits and switches. None holds a path or a secret. */
    "ANTHROPIC_*MODEL",
    "ANTHROPIC_BETAS",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_MAX_*",
    "MAX_THINKING_TOKENS",
    "MAX_MCP_OUTPUT_TOKENS",
    "API_TIMEOUT_MS",
    "BASH_*_TIMEOUT_MS",
    "MCP_TIMEOUT",
    "MCP_TOOL_TIMEOUT",
    "CLAUDE_CODE_STREAM_CLOSE_TIMEOUT",
    "CLAUDE_CODE_ENABLE_*",
    "CLAUDE_CODE_DISABLE_*",
    "CLAUDE_CODE_EMIT_*",
    "ENABLE_TOOL_SEARCH",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_PROMPT_CACHING",
    "IS_SANDBOX",
    NULL,
};

static const struct stored_login logins[] = {
    {".credentials.json", "CLAUDE_CONFIG_DIR", ".claude"},
    {".claude.json", "CLAUDE_CONFIG_DIR", "."},
    {0},
};

static void command(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env)
{
    uint64_t flags = launch->options->flags;
    string_list_add(env, "DISABLE_AUTOUPDATER=1");
    if (flags & GW_AGENT_ISOLATED)
        string_list_add(env, "IS_SANDBOX=1"); /* or root may not bypass permissions */
    if (flags & GW_AGENT_OFFLINE)
        string_list_add(env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1");
    /* The model's provider runs this tool, so the relay would open the web. */
    if (flags & GW_AGENT_OFFLINE && flags & GW_AGENT_KEY_ON_HOST)
        string_list_add(argv, "--disallowedTools=WebSearch");
}

const struct cli_wrap claude_wrap = {
    .options = options,
    .version_options = VARIABLES("-v", "--version"),
    .variables = variables,
    .logins = logins,
    .input_cues = {.begin = {"\"type\":\"user\"", "\"type\": \"user\""}}, /* Python adds a space */
    .output_cues = {.begin = {"\"subtype\":\"init\""},
                    .step = {"\"subtype\":\"task_notification\""},
                    .end = {"\"type\":\"result\""}},
    .command = command,
};
