/* Claude Code's own interface. */
#include <string.h>

#include "host/agent/drivers/claude/claude.h"

#define KEY_TAIL_LEN 20 /* by which Claude Code remembers that a key may be used */

static void command(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env)
{
    claude_add_options(launch, argv, env);
    if (launch->options->instructions)
        string_list_printf(argv, "--append-system-prompt=%s", launch->options->instructions);
}

static void config(const struct cli_launch *launch, const char *key, struct buf *out)
{
    json_open_object(out, NULL);
    json_put_bool(out, "hasCompletedOnboarding", true);
    json_put_bool(out, "bypassPermissionsModeAccepted", launch->options->approve == GW_APPROVE_ALL);
    json_open_object(out, "projects");
    json_open_object(out, launch->cwd);
    json_put_bool(out, "hasTrustDialogAccepted", true);
    json_close_object(out);
    json_close_object(out);
    json_open_object(out, "customApiKeyResponses");
    json_open_array(out, "approved");
    json_put_text(out, NULL, key + excess(strlen(key), KEY_TAIL_LEN));
    json_close_array(out);
    json_close_object(out);
    json_close_object(out);
}

const struct cli_tui claude_tui = {
    .folder_variable = "CLAUDE_CONFIG_DIR",
    .config_name = ".claude.json",
    .command = command,
    .config = config,
};
