/* A CLI's own interface, as a pty job. It gets a configuration folder of its own, in which the
 * questions of a first run are already answered. */
#include "host/agent/session/agent.h"

static gw_code write_config(gw_agent *agent, struct string_list *env, gw_error *error)
{
    const struct driver *driver = agent->settings.driver;
    struct buf name = {0}, config = {0};
    string_list_printf(env, "%s=%s/%s", driver->tui->folder_variable, agent->folder, driver->name);
    driver->tui->config(&agent->launch, agent->settings.credentials.secret, &config);
    gw_code code = buf_printf(&name, "%s/%s", driver->name, driver->tui->config_name)
                       ? agent_write_private(agent, name.data, &config, NULL, error)
                       : fail_no_memory(error);
    buf_free(&name);
    buf_free(&config);
    return code;
}

static gw_code check_tui(const struct agent_settings *settings, gw_error *error)
{
    const gw_agent_options *options = &settings->options;
    const struct cli_tui *tui = settings->driver->tui;
    if (!tui)
        return fail(error, GW_ERR_UNSUPPORTED, "Gangway cannot show the interface of %s",
                    settings->driver->title);
    if (options->flags & GW_AGENT_KEY_ON_HOST)
        return fail(
            error, GW_ERR_UNSUPPORTED,
            "in its own interface an agent cannot keep its key on the host; GW_AGENT_PASS_KEY "
            "gives it the key");
    if (options->tools || options->output_schema || options->timeout_ms || options->max_tokens ||
        options->max_steps || options->max_cost_usd > 0)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "in its own interface an agent takes no cap, schema or tool");
    if (settings->host_mcp.count)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "in its own interface an agent cannot call MCP servers on the host");
    const char *objection = tui->objection ? tui->objection(options) : NULL;
    return objection ? fail(error, GW_ERR_UNSUPPORTED, "%s", objection) : GW_OK;
}

static gw_code spawn_tui(gw_agent *agent, gw_job_options *options, gw_job **job, gw_error *error)
{
    struct string_list argv = {0}, env = {0};
    gw_code code = prepare_launch(agent, &argv, &env, error);
    if (code == GW_OK) {
        agent->settings.driver->tui->command(&agent->launch, &argv, &env);
        string_list_add_all(&argv, agent->settings.options.args);
        if (agent->settings.credentials.chosen)
            code = write_config(agent, &env, error);
    }
    if (code == GW_OK && (argv.failed || env.failed))
        code = fail_no_memory(error);
    if (code == GW_OK) {
        say_credential(agent);
        options->argv = string_list_items(&argv);
        options->env = string_list_items(&env);
        options->cwd = agent->launch.cwd;
        code = gw_spawn(gw_client_view(agent->client), options, job, error);
    }
    string_list_free(&argv);
    string_list_free(&env);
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
