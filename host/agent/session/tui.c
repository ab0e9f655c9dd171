/* A CLI's own interface, as a pty job. It gets a configuration folder of its own, in which the
 * questions of a first run are already answered. */
#include <string.h>

#include "host/agent/drivers/claude/claude.h"
#include "host/agent/drivers/codex/codex.h"
#include "host/agent/session/agent.h"

#define KEY_TAIL_LEN 20 /* by which Claude Code remembers that a key may be used */

struct tui {
    gw_agent *agent;
    struct string_list argv, env;
    const char *folder_variable, *config_name;
    struct buf config;
};

static void configure_claude(struct tui *tui)
{
    const struct launch *launch = &tui->agent->launch;
    const char *key = tui->agent->settings.credentials.secret;
    claude_add_options(launch, &tui->argv, &tui->env);
    if (launch->options->instructions)
        string_list_printf(&tui->argv, "--append-system-prompt=%s", launch->options->instructions);

    struct buf *out = &tui->config;
    tui->folder_variable = "CLAUDE_CONFIG_DIR";
    tui->config_name = ".claude.json";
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
    json_put_text(out, NULL, key ? key + excess(strlen(key), KEY_TAIL_LEN) : NULL);
    json_close_array(out);
    json_close_object(out);
    json_close_object(out);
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

static void configure_codex(struct tui *tui)
{
    const struct launch *launch = &tui->agent->launch;
    const gw_agent_options *options = launch->options;
    /* Its interface asks only about what its own sandbox would forbid. */
    static const char *const policies[][3] = {
        [GW_APPROVE_ASK] = {"--sandbox=read-only", "--ask-for-approval=on-request"},
        [GW_APPROVE_EDITS] = {"--sandbox=workspace-write", "--ask-for-approval=on-request"},
        [GW_APPROVE_ALL] = {"--sandbox=danger-full-access", "--ask-for-approval=never"},
    };
    string_list_add_all(&tui->argv, policies[options->approve]);
    string_list_add(&tui->argv, "--no-daemon"); /* which would update itself */
    if (options->model)
        string_list_printf(&tui->argv, "--model=%s", options->model);

    struct buf *out = &tui->config;
    tui->folder_variable = "CODEX_HOME";
    tui->config_name = "config.toml";
    put_toml(out, "developer_instructions = ", options->instructions, "");
    buf_add_text(out, "check_for_update_on_startup = false\n"
                      "model_provider = \"" CODEX_PROVIDER "\"\n"
                      "analytics.enabled = false\n"
                      "features = { plugins = false, apps = false }\n"
                      "shell_environment_policy.exclude = [\"" CODEX_KEY_VARIABLE "\"]\n"
                      "[model_providers." CODEX_PROVIDER "]\n"
                      "name = \"Gangway\"\n"
                      "env_key = \"" CODEX_KEY_VARIABLE "\"\n");
    put_toml(out, "base_url = ", launch->base_url, "");
    put_toml(out, "[projects.", launch->cwd, "]\ntrust_level = \"trusted\"");
}

static gw_code write_config(struct tui *tui, gw_error *error)
{
    gw_agent *agent = tui->agent;
    const char *folder = string_list_printf(&agent->launch_texts, "%s/%s", agent->folder,
                                            agent->settings.driver->name);
    const char *path =
        folder ? string_list_printf(&agent->launch_texts, "%s/%s", folder, tui->config_name) : NULL;
    if (!path || tui->config.failed)
        return fail_no_memory(error);
    string_list_printf(&tui->env, "%s=%s", tui->folder_variable, folder);
    const gw_write_options private = {.size = sizeof private, .mode = 0600};
    return gw_file_write(gw_client_view(agent->client), path, &private, tui->config.data,
                         tui->config.len, error);
}

static gw_code check_tui(const struct settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    bool is_codex = settings->driver == &codex_driver;
    if (settings->driver == &acp_driver)
        return fail(error, GW_ERR_UNSUPPORTED, "an ACP agent has no interface of its own to show");
    if (options->flags & GW_AGENT_KEY_ON_HOST)
        return fail(
            error, GW_ERR_UNSUPPORTED,
            "in its own interface an agent cannot keep its key on the host; GW_AGENT_PASS_KEY "
            "gives it the key");
    if (options->tools || options->output_schema || options->timeout_ms || options->max_tokens ||
        options->max_steps || options->max_cost_usd > 0)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "in its own interface an agent takes no cap, schema or tool");
    if (is_codex && (options->skills || options->mcp_servers ||
                     (options->instructions && options->flags & GW_AGENT_OWN_LOGIN)))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "Codex's own interface takes skills, MCP servers and, with its own login, "
                    "instructions only from its files");
    return GW_OK;
}

static gw_code spawn_tui(gw_agent *agent, gw_job_options *options, gw_job **job, gw_error *error)
{
    struct tui tui = {.agent = agent};
    gw_code code = prepare_launch(agent, &tui.argv, &tui.env, error);
    if (code == GW_OK) {
        (agent->settings.driver == &codex_driver ? configure_codex : configure_claude)(&tui);
        string_list_add_all(&tui.argv, agent->settings.options.args);
        if (agent->settings.credentials.chosen)
            code = write_config(&tui, error);
    }
    if (code == GW_OK && (tui.argv.failed || tui.env.failed))
        code = fail_no_memory(error);
    if (code == GW_OK) {
        say_credential(agent);
        options->argv = string_list_items(&tui.argv);
        options->env = string_list_items(&tui.env);
        options->cwd = agent->launch.cwd;
        code = gw_spawn(gw_client_view(agent->client), options, job, error);
    }
    string_list_free(&tui.argv);
    string_list_free(&tui.env);
    buf_free(&tui.config);
    return code;
}

static gw_code join_or_spawn(gw_agent *agent, gw_job_options *options, gw_job **job,
                             gw_error *error)
{
    gw_job_list *list;
    gw_code code = gw_jobs(agent->client, options->id, &list, error);
    bool running = code == GW_OK && list->count && !list->jobs[0]->result;
    gw_job_list_free(list);
    if (running)
        return gw_attach(agent->client, options->id, NULL, job, error);
    if (code == GW_OK)
        code = gw_job_remove(gw_client_view(agent->client), options->id, error);
    return code == GW_OK || code == GW_ERR_NOT_FOUND ? spawn_tui(agent, options, job, error) : code;
}

gw_code gw_agent_tui(gw_client *client, const gw_agent_options *options, uint16_t rows,
                     uint16_t cols, gw_job **job, gw_error *error)
{
    gw_agent *agent;
    struct buf id = {0};
    *job = NULL;
    gw_code code = agent_new(client, options, &agent, error);
    if (code == GW_OK)
        code = settings_complete(&agent->settings, (struct json){0}, error);
    if (code == GW_OK)
        code = check_tui(&agent->settings, error);
    if (code == GW_OK && !buf_printf(&id, "%s-tui", agent->settings.options.session))
        code = fail_no_memory(error);
    if (code == GW_OK) {
        gw_job_options job_options = {.size = sizeof job_options,
                                      .id = id.data,
                                      .rows = rows,
                                      .cols = cols,
                                      .flags = GW_JOB_STDIN | GW_JOB_PTY | GW_JOB_RECORD |
                                               GW_JOB_PROFILE};
        code = join_or_spawn(agent, &job_options, job, error);
    }
    buf_free(&id);
    gw_agent_close(agent);
    return code;
}
