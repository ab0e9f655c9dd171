/* Snapshots that keep no model's key: where agents leave one, in memory and on the disk. */
#include "host/sandbox/control.h"

/* What both scripts begin with.
 *
 * $keys matches the name of a variable that holds a key. `each_trace` runs a command on whatever
 * the CLIs write that can hold one: a transcript has all that a command printed, and a shell
 * snapshot the environment. Their settings count only if they name a key. */
#define PRELUDE                                                                                    \
    "keys='(ANTHROPIC|CLAUDE_CODE|OPENAI|CODEX|AI_GATEWAY|GEMINI)_(API_KEY|O?AUTH_TOKEN)'\n"       \
    "keys=\"$keys|ANTHROPIC_CUSTOM_HEADERS|AWS_SECRET_ACCESS_KEY|AWS_BEARER_TOKEN_BEDROCK\"\n"     \
    "claude=${CLAUDE_CONFIG_DIR:-$HOME/.claude} codex=${CODEX_HOME:-$HOME/.codex}\n"               \
    "opencode=${XDG_DATA_HOME:-$HOME/.local/share}/opencode\n"                                     \
    "state=/var/tmp/gangway-$(id -u)\n"                                                            \
    "each_trace() {\n"                                                                             \
    "  for name in projects shell-snapshots session-env file-history paste-cache debug \\\n"       \
    "      history.jsonl .credentials.json; do\n"                                                  \
    "    [ ! -e \"$claude/$name\" ] || \"$1\" \"$claude/$name\"\n"                                 \
    "  done\n"                                                                                     \
    "  for path in \"$codex\"/*sessions \"$codex/shell_snapshots\" \"$codex/auth.json\" \\\n"      \
    "      \"$codex/history.jsonl\" \"$state/agents\" \"$opencode\"/*.db* "                        \
    "\"$opencode/auth.json\" \\\n"                                                                 \
    "      \"$opencode/tool-output\"; do\n"                                                        \
    "    [ ! -e \"$path\" ] || \"$1\" \"$path\"\n"                                                 \
    "  done\n"                                                                                     \
    "  for path in \"$HOME\"/.claude.json* \"$claude\"/.claude.json* \"$codex/config.toml\" \\\n"  \
    "      \"$claude\"/backups/.claude.json* \"$claude\"/settings*.json; do\n"                     \
    "    ! grep -qsE \"($keys|primaryApiKey|bearer_token)\\\"? *[:=]\" \"$path\" ||\n"             \
    "      \"$1\" \"$path\"\n"                                                                     \
    "  done\n"                                                                                     \
    "}\n"

/* This script has the variables that the sandbox was created with. A journal begins with the names
 * of its job's variables and with its meta, where "agent_format" marks a session. */
static const char survey[] = PRELUDE
    "if [ -n \"$(each_trace echo)\" ] || grep -qszE \"^($keys)=.\" /proc/[0-9]*/environ ||\n"
    "    grep -qsrE \"\\\"($keys|agent_format)\\\"\" \"$state/jobs\"; then\n"
    "  printf 'CLAUDE_CONFIG_DIR=%s\\nCODEX_HOME=%s\\n' \"$claude\" \"$codex\"\n"
    "  printf 'XDG_DATA_HOME=%s\\n' \"${opencode%/*}\"\n"
    "fi\n";

/* Any job may have printed the key, so all of the bridge's state goes, and the CLIs' logs. Files
 * are overwritten first, since a snapshot also holds the blocks of those that were removed. */
static const char scrub[] = PRELUDE
    "set -e\n"
    "erase() {\n"
    "  find -H \"$1\" -type f -links 1 -exec shred -f -n 0 -z {} +\n"
    "  rm -rf \"$1\"\n"
    "}\n"
    "each_trace erase\n"
    "for path in \"$state\" \"$codex\"/*.sqlite* \"$codex/log\" \"/tmp/claude-$(id -u)\" \\\n"
    "    \"$HOME/.cache/claude-cli-nodejs\" \"$opencode/log\"; do\n"
    "  [ ! -e \"$path\" ] || erase \"$path\"\n"
    "done\n";

gw_code gw_sandbox_save(gw_sandbox *sandbox, const gw_snapshot_options *options, const char **id,
                        gw_error *error)
{
    static const struct cleaning without_keys = {.survey = survey, .scrub = scrub};
    gw_snapshot_options copy;
    *id = NULL;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code)
        return code;
    bool whole = copy.flags & GW_SNAPSHOT_WITH_AGENTS;
    return sandbox_snapshot(sandbox, copy.name, whole ? NULL : &without_keys, id, error);
}

gw_code gw_sandbox_snapshot(gw_sandbox *sandbox, const char *name, const char **id, gw_error *error)
{
    const gw_snapshot_options options = {.size = sizeof options, .name = name};
    return gw_sandbox_save(sandbox, &options, id, error);
}
