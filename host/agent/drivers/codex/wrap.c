/* Codex, as its SDKs and shell scripts run it. */
#include "host/agent/drivers/wrap.h"

#include "host/agent/drivers/codex/codex.h"

#define EXEC_KEY_VARIABLE "CODEX_API_KEY"
#define PROVIDER_SETTING  "--config=model_providers." CODEX_PROVIDER "."

static const struct cli_option options[] = {
    {"app-server", .traits = READS_LINES | PRINTS_LINES},
    {"resume", .traits = COUNTS_ON},
    {"fork", .traits = COUNTS_ON},
    {"--json", .traits = PRINTS_LINES},
    {"--experimental-json", .traits = PRINTS_LINES},
    {"--config", "-c", VALUE_BASE_URL, .value_start = "openai_base_url="},
    {"--image", "-i", VALUE_READ, .takes_many = true, .has_commas = true},
    {"--output-schema", .role = VALUE_READ},
    {"--output-last-message", "-o", .role = VALUE_WRITTEN},
    {"--cd", "-C", .role = VALUE_WORKPLACE},
    {"--add-dir", .role = VALUE_FOLDER},
    /* These matter only since a prompt may follow them. */
    {.name = "exec"},
    {.name = "--last"},
    {.name = "--skip-git-repo-check"},
    {.name = "--dangerously-bypass-approvals-and-sandbox"},
    {.name = "--ephemeral"},
    {0},
};

/* `codex exec` tells only a thread's total, which it takes up from the thread's file. With no id
 * among the arguments, that is the newest. */
static const char count_script[] =
    "id=; for word; do case $word in *[!0-9a-f-]*) ;; *-*-*-*-*) id=$word; esac; done\n"
    "cd \"${CODEX_HOME:-$HOME/.codex}/sessions\" || exit\n"
    "file=$(ls -t ./*/*/*/*\"$id\".jsonl | head -n 1)\n"
    "grep -o '\"total_token_usage\":{[^}]*}' \"$file\" | tail -n 1 | cut -d : -f 2-";

static const struct stored_login logins[] = {{"auth.json", "CODEX_HOME", ".codex"}, {0}};

/* As in a session of ours. The built-in provider would take no key from app-server's environment,
 * and would spend seconds on asking a relay or a gateway for a WebSocket. */
static void add_provider(const char *base_url, struct string_list *argv)
{
    static const char *const fixed[] = {
        "--config=model_provider=" CODEX_PROVIDER,
        PROVIDER_SETTING "name=Gangway",
        PROVIDER_SETTING "env_key=" OPENAI_KEY_VARIABLE,
        PROVIDER_SETTING "supports_standalone_web_search=true",
        PROVIDER_SETTING "env_http_headers={OpenAI-Organization='OPENAI_ORGANIZATION',"
                         "OpenAI-Project='OPENAI_PROJECT'}",
        "--config=shell_environment_policy.exclude=['" OPENAI_KEY_VARIABLE "','" EXEC_KEY_VARIABLE
        "']",
        NULL,
    };
    string_list_add_all(argv, fixed);
    string_list_printf(argv, PROVIDER_SETTING "base_url=%s", base_url);
}

static void command(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env)
{
    static const char *const offline[] = {"--config=web_search=disabled",
                                          "--config=analytics.enabled=false", "--disable=plugins",
                                          "--disable=apps", NULL};
    (void)env;
    if (launch->base_url)
        add_provider(launch->base_url, argv);
    if (launch->options->flags & GW_AGENT_OFFLINE)
        string_list_add_all(argv, offline);
}

const struct cli_wrap codex_wrap = {
    .options = options,
    .version_options = VARIABLES("-V", "--version"),
    .variables = VARIABLES("CODEX_INTERNAL_ORIGINATOR_OVERRIDE", "RUST_LOG"),
    .key_variable = EXEC_KEY_VARIABLE,
    .logins = logins,
    .input_cues = {.begin = {"\"turn/start\""}},
    .output_cues = {.begin = {"\"type\":\"thread.started\"", "\"method\":\"turn/started\""},
                    .end = {"\"type\":\"turn.completed\"", "\"type\":\"turn.failed\"",
                            "\"method\":\"turn/completed\""}},
    .count_script = count_script,
    .read_count = codex_exec_usage,
    .command = command,
};
