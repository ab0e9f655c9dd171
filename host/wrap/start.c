/* Starting a wrapped CLI, and letting go of it. Its caller waits for each round trip in here. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/wrap/wrap.h"

#define SESSION_PREFIX        "wrap-"
#define SESSION_DIGITS        8
#define STOP_GRACE_MS         (2 * SECOND_MS)
#define UNATTENDED_DEFAULT_MS (5 * MINUTE_MS)

extern char **environ;

static bool can_be_wrapped(const struct driver *driver)
{
    return driver->wrap != NULL;
}

gw_code require_wrappable(const struct driver *driver, const char *name, gw_error *error)
{
    if (driver && can_be_wrapped(driver))
        return GW_OK;
    fail(error, GW_ERR_INVALID, "the agent to wrap is %s, not \"%.60s\"",
         driver_names(can_be_wrapped, " or ").text, name);
    return GW_ERR_INVALID;
}

/* ---- Settings ---- */

static bool goes_along(const struct cli_wrap *cli, const char *variable)
{
    char name[128];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(variable, "="), variable);
    for (const char *const *pattern = cli->variables; *pattern; pattern++) {
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    }
    return false;
}

/* A base URL among the arguments outranks that of the environment, and so of a relay too. */
static void read_arguments(gw_wrap *wrap, const char *const *args, struct string_list *env)
{
    ARGUMENT_EACH (argument, wrap->cli, args) {
        if (argument.stands_alone || wrap->prompt_place)
            wrap->prompt_place = argument.stands_alone ? 1 : wrap->prompt_place + 1;
        if (!argument.option)
            continue;
        wrap->traits |= argument.option->traits;
        if (argument.option->role != VALUE_BASE_URL)
            continue;
        const char *url = argument.value + strspn(argument.value, "\"'");
        string_list_printf(env, "%s=%.*s", credentials_url_variable(&wrap->driver),
                           (int)strcspn(url, "\"'"), url);
    }
}

static gw_code open_agent(gw_wrap *wrap, gw_client *client, const gw_agent_options *given,
                          const char *const *args, gw_error *error)
{
    const char *const *variables =
        given->credentials ? given->credentials : (const char *const *)environ;
    char session[sizeof SESSION_PREFIX + SESSION_DIGITS] = SESSION_PREFIX;
    struct string_list env = {0};
    for (const char *const *variable = variables; *variable; variable++) {
        if (goes_along(wrap->cli, *variable))
            string_list_add(&env, *variable);
    }
    string_list_add_all(&env, given->env);
    read_arguments(wrap, args, &env);
    const gw_agent_options options = {
        .size = sizeof options,
        .session = session,
        .agent = wrap->driver.name,
        .program = given->program,
        .cwd = given->cwd,
        .env = string_list_items(&env),
        .credentials = variables,
        .ledger = given->ledger,
        .approve = GW_APPROVE_ASK, /* no answer is ours to give */
        .flags =
            given->flags & (KEY_ROUTES | GW_AGENT_ISOLATED | GW_AGENT_OFFLINE | GW_AGENT_NO_FILES),
    };
    gw_code code = env.failed ? fail_no_memory(error)
                              : random_hex(session + strlen(SESSION_PREFIX), SESSION_DIGITS, error);
    if (!code)
        code = agent_new(client, &options, &wrap->agent, error);
    if (!code)
        code = settings_complete(&wrap->agent->settings, (struct json){0}, error);
    string_list_free(&env);
    return code ? code : logins_find(wrap, variables, error);
}

static gw_code read_settings(gw_wrap *wrap, gw_client *client, const gw_wrap_options *options,
                             gw_error *error)
{
    gw_agent_options given;
    gw_code code = options_read(&given, sizeof given, options->agent, error);
    if (code)
        return code;
    const struct driver *driver = given.agent ? driver_named(given.agent) : drivers[0];
    if ((code = require_wrappable(driver, given.agent, error)))
        return code;
    if (options->sync && given.cwd) {
        fail(error, GW_ERR_INVALID,
             "a synced CLI works in the copy of your folder: leave gw_agent_options.cwd out");
        return GW_ERR_INVALID;
    }
    wrap->driver = *driver;
    wrap->cli = driver->wrap;
    wrap->is_syncing = options->sync != NULL;
    return open_agent(wrap, client, &given, options->args, error);
}

/* ---- The launch ---- */

/* `installed` is only borrowed, which will do until the spawn. */
static gw_code recall_program(gw_agent *agent, const char *installed, gw_error *error)
{
    gw_agent_options *options = &agent->settings.options;
    if (options->program || !installed)
        return GW_OK;
    gw_file_info *info;
    gw_code code =
        gw_file_stat(gw_client_view(agent->client), installed, GW_STAT_FOLLOW, &info, error);
    gw_file_info_free(info);
    options->program = code ? NULL : installed;
    return code == GW_ERR_NOT_FOUND || code == GW_ERR_NOT_ALLOWED ? GW_OK : code;
}

static void add_key_again(const gw_wrap *wrap, struct string_list *env)
{
    const gw_agent *agent = wrap->agent;
    const char *key = agent->proxy ? model_proxy_relay(agent->proxy)->dummy_key
                                   : agent->settings.credentials.secret;
    if (key && wrap->cli->key_variable)
        string_list_printf(env, "%s=%s", wrap->cli->key_variable, key);
}

static gw_code put_earlier_count(gw_wrap *wrap, const char *const *args, const char *const *env,
                                 struct buf *meta, gw_error *error)
{
    struct string_list argv = {0};
    gw_output *output = NULL;
    string_list_add_all(
        &argv, (const char *[]){"/bin/sh", "-c", wrap->cli->count_script, "gangway-count", NULL});
    string_list_add_all(&argv, args);
    gw_code code =
        argv.failed ? fail_no_memory(error)
                    : run_probe(wrap->agent->client, string_list_items(&argv), env, &output, error);
    struct json_doc doc = {0};
    if (!code) {
        gw_usage count =
            wrap->cli->read_count(json_parse(&doc, output->out, output->out_len, JSON_DEPTH_MAX));
        json_open_object(meta, "counted_before");
        usage_put(meta, &count);
        json_close_object(meta);
    }
    json_doc_free(&doc);
    gw_output_free(output);
    string_list_free(&argv);
    return code;
}

/* Only the CLI's protocol can be read as a session, or told from the sandbox's reports in it. */
static gw_code describe_session(gw_wrap *wrap, const char *const *args, const char *const *env,
                                struct buf *request, struct buf *meta, gw_error *error)
{
    gw_agent *agent = wrap->agent;
    if (!(wrap->traits & PRINTS_LINES))
        return GW_OK;
    bool reads_lines = wrap->traits & READS_LINES;
    wrap->driver.input_cues = reads_lines ? wrap->cli->input_cues : (struct cues){0};
    wrap->driver.output_cues = wrap->cli->output_cues;
    agent->settings.driver = &wrap->driver;
    json_open_object(meta, NULL);
    json_put_u64(meta, "agent_format", AGENT_FORMAT);
    settings_save(&agent->settings, meta);
    json_put_text(meta, "wrapped", reads_lines ? "lines" : "text");
    if (!reads_lines && wrap->prompt_place)
        json_put_u64(meta, "prompt_place", wrap->prompt_place);
    gw_code code = cues_prepare(agent, request, meta, error);
    if (!code && wrap->traits & COUNTS_ON)
        code = put_earlier_count(wrap, args, env, meta, error);
    json_close_object(meta);
    return code;
}

static void name_job(const gw_agent *agent, char id[JOB_ID_MAX + 1])
{
    (void)snprintf(id, JOB_ID_MAX + 1, "%s.1", agent->settings.options.session);
}

static gw_code spawn(gw_wrap *wrap, const gw_wrap_options *options, const struct string_list *argv,
                     const struct string_list *env, gw_error *error)
{
    gw_agent *agent = wrap->agent;
    struct buf request = {0}, meta = {0};
    char id[JOB_ID_MAX + 1];
    name_job(agent, id);
    json_put_u64(&request, "unattended_ms",
                 options->unattended_ms ? options->unattended_ms : UNATTENDED_DEFAULT_MS);
    gw_code code =
        describe_session(wrap, options->args, string_list_items(env), &request, &meta, error);
    const gw_job_options job = {
        .size = sizeof job,
        .argv = string_list_items(argv),
        .env = string_list_items(env),
        .id = id,
        .cwd = agent->launch.cwd,
        .meta = meta.data,
        .grace_ms = STOP_GRACE_MS,
        .flags = (options->flags & GW_WRAP_NO_STDIN ? 0 : GW_JOB_STDIN | GW_JOB_RECORD_STDIN) |
                 GW_JOB_RECORD | GW_JOB_PROFILE | GW_JOB_ASYNC,
    };
    if (!code && (argv->failed || env->failed || request.failed || meta.failed))
        code = fail_no_memory(error);
    if (!code)
        code = job_spawn_with(gw_client_view(agent->client), &job, &request, &wrap->job, error);
    buf_free(&request);
    buf_free(&meta);
    return code;
}

static gw_code launch(gw_wrap *wrap, const gw_wrap_options *options, gw_error *error)
{
    gw_agent *agent = wrap->agent;
    struct string_list argv = {0}, env = {0};
    if (options->named)
        options->named(options->user, agent->settings.options.session);
    gw_code code = recall_program(agent, options->installed, error);
    if (!code)
        code = prepare_launch(agent, &argv, &env, error);
    if (!code)
        code = carry_workplace(wrap, options, error);
    if (!code) {
        add_key_again(wrap, &env);
        wrap->cli->command(&agent->launch, &argv, &env);
        code = carry_arguments(wrap, options, &argv, error);
    }
    if (!code)
        code = spawn(wrap, options, &argv, &env, error);
    string_list_free(&argv);
    string_list_free(&env);
    return code;
}

static void watch_turns(gw_wrap *wrap)
{
    if (wrap->traits & READS_LINES)
        wrap->prompts.cues = wrap->cli->input_cues.begin;
    wrap->endings.cues = wrap->cli->output_cues.end;
}

gw_code gw_wrap_start(gw_client *client, const gw_wrap_options *given_options, gw_wrap **wrap,
                      gw_error *error)
{
    *wrap = NULL;
    gw_wrap_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code)
        return code;
    gw_wrap *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    if ((code = read_settings(made, client, &options, error)) ||
        (code = launch(made, &options, error))) {
        gw_wrap_close(made);
        return code;
    }
    if (made->is_syncing)
        watch_turns(made);
    *wrap = made;
    return GW_OK;
}

const gw_job *gw_wrap_job(const gw_wrap *wrap)
{
    return wrap->job;
}

void gw_wrap_close(gw_wrap *wrap)
{
    if (!wrap || (wrap->agent && !loop_may_free(wrap->agent->client->loop, wrap)))
        return;
    carry_clear(wrap);
    gw_job_abandon(wrap->job);
    if (wrap->agent && wrap->agent->proxy)
        model_proxy_give_up_port(wrap->agent->proxy); /* no later handle has this session's name */
    gw_agent_close(wrap->agent);
    for (size_t i = 0; i < wrap->sync_count; i++)
        gw_sync_close(wrap->syncs[i]);
    string_list_free(&wrap->logins);
    string_list_free(&wrap->written);
    free(wrap->folder);
    buf_free(&wrap->input);
    buf_free(&wrap->output);
    buf_free(&wrap->prompts.recent);
    buf_free(&wrap->endings.recent);
    free(wrap);
}

static gw_code clear(gw_agent *agent, gw_error *error)
{
    gw_view *view = gw_client_view(agent->client);
    char id[JOB_ID_MAX + 1];
    name_job(agent, id);
    gw_code code = gw_job_stop(view, id, 0, error);
    if ((code && code != GW_ERR_NOT_FOUND) || (code = agent_find_folders(agent, error)) ||
        (code = model_proxy_close_port(agent->client, agent->settings.options.session, error)))
        return code;
    return gw_file_remove(view, agent->folder, GW_REMOVE_RECURSIVE | GW_REMOVE_MISSING_OK, error);
}

gw_code gw_wrap_clear(gw_client *client, const char *name, gw_error *error)
{
    if (!name || !text_starts(name, SESSION_PREFIX))
        return fail(error, GW_ERR_INVALID,
                    "the name of a wrapper's run begins with " SESSION_PREFIX);
    const gw_agent_options options = {.size = sizeof options, .session = name};
    gw_agent *agent = NULL;
    gw_code code = agent_new(client, &options, &agent, error);
    if (!code)
        code = clear(agent, error);
    gw_agent_close(agent);
    return code;
}
