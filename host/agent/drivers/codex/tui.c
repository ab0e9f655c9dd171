/* Codex's own interface. */
#include "host/agent/drivers/codex/codex.h"

static const char *objection(const gw_agent_options *options)
{
    if (options->skills || options->mcp_servers ||
        (options->instructions && options->flags & GW_AGENT_OWN_LOGIN))
        return "Codex's own interface takes skills, MCP servers and, with its own login, "
               "instructions only from its files";
    return NULL;
}

static void command(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env)
{
    (void)env;
    const gw_agent_options *options = launch->options;
    /* Its interface asks only about what its own sandbox would forbid. */
    static const char *const policies[][3] = {
        [GW_APPROVE_ASK] = {"--sandbox=read-only", "--ask-for-approval=on-request"},
        [GW_APPROVE_EDITS] = {"--sandbox=workspace-write", "--ask-for-approval=on-request"},
        [GW_APPROVE_ALL] = {"--sandbox=danger-full-access", "--ask-for-approval=never"},
    };
    string_list_add_all(argv, policies[options->approve]);
    string_list_add(argv, "--no-daemon"); /* which would update itself */
    if (options->model)
        string_list_printf(argv, "--model=%s", options->model);
}

/* A JSON string is a TOML one too. */
static void put_toml(struct buf *out, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    struct buf quoted = {0};
    json_put_text(&quoted, NULL, text);
    out->failed |= quoted.failed;
    buf_printf(out, "%s%s%s\n", before, buf_text(&quoted), after);
    buf_free(&quoted);
}

static void config(const struct cli_launch *launch, const char *key, struct buf *out)
{
    (void)key;
    put_toml(out, "developer_instructions = ", launch->options->instructions, "");
    buf_add_text(out, "check_for_update_on_startup = false\n"
                      "model_provider = \"" CODEX_PROVIDER "\"\n"
                      "analytics.enabled = false\n"
                      "features = { plugins = false, apps = false }\n"
                      "shell_environment_policy.exclude = [\"" OPENAI_KEY_VARIABLE "\"]\n"
                      "[model_providers." CODEX_PROVIDER "]\n"
                      "name = \"Gangway\"\n"
                      "env_key = \"" OPENAI_KEY_VARIABLE "\"\n");
    put_toml(out, "base_url = ", launch->base_url, "");
    put_toml(out, "[projects.", launch->cwd, "]\ntrust_level = \"trusted\"");
}

const struct cli_tui codex_tui = {
    .folder_variable = "CODEX_HOME",
    .config_name = "config.toml",
    .objection = objection,
    .command = command,
    .config = config,
};
