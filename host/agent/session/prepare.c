/* What a CLI needs before it can be launched: its program, its files and its environment. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/agent/install/install.h"
#include "host/agent/session/agent.h"

#define RESOLVE_TIMEOUT_MS (20 * SECOND_MS)

/* A search or an install may need a proxy or a registry, but never the model's credential. */
static void add_plain_environment(const gw_agent_options *options, struct string_list *env)
{
    for (const char *const *item = options->env; item && *item; item++) {
        if (!is_credential(*item))
            string_list_add(env, *item);
    }
}

static bool needs_search(const struct agent_settings *settings)
{
    return !settings->options.program && settings->driver->release;
}

/* Fills `env`, which the search uses. */
static struct cli_search search_for(const gw_agent *agent, struct string_list *env)
{
    const gw_agent_options *options = &agent->settings.options;
    add_plain_environment(options, env);
    return (struct cli_search){.driver = agent->settings.driver,
                               .env = string_list_items(env),
                               .pinned_only = agent->own_failed,
                               .offline = options->flags & GW_AGENT_OFFLINE};
}

static gw_code find_program(gw_agent *agent, gw_job *begun, struct string_list *argv,
                            gw_error *error)
{
    if (!needs_search(&agent->settings)) {
        string_list_add(argv, agent->settings.options.program);
        return GW_OK;
    }
    struct string_list env = {0};
    struct cli_search search = search_for(agent, &env);
    search.begun = begun;
    gw_code code = env.failed ? fail_no_memory(error) : install_find(agent->client, &search, error);
    agent->own_unproven = search.unproven;
    string_list_add(argv, search.program.data);
    buf_free(&search.program);
    string_list_free(&env);
    return code;
}

static gw_code check_skills(const char *const *skills, gw_error *error)
{
    gw_code code = GW_OK;
    struct buf path = {0};
    for (; skills && *skills && code == GW_OK; skills++) {
        buf_clear(&path);
        if (!buf_printf(&path, "%s/SKILL.md", *skills))
            code = fail_no_memory(error);
        else if (access(path.data, R_OK) != 0)
            code = fail(error, GW_ERR_NOT_FOUND, "%s is no skill: it has no SKILL.md", *skills);
    }
    buf_free(&path);
    return code;
}

static gw_code check_launch(const struct agent_settings *settings, const char *const *skills,
                            gw_error *error)
{
    gw_code code = settings_check_launch(settings, error);
    if (code == GW_OK)
        code = key_check(settings, error);
    return code == GW_OK ? check_skills(skills, error) : code;
}

static gw_code check_new(struct agent_settings *settings, const gw_agent_options *options,
                         gw_error *error)
{
    gw_code code = settings_read(settings, options, error);
    return code == GW_OK ? settings_complete(settings, (struct json){0}, error) : code;
}

gw_code gw_agent_check(const gw_agent_options *options, gw_error *error)
{
    struct agent_settings settings = {0};
    gw_code code = check_new(&settings, options, error);
    if (code == GW_OK)
        code = check_launch(&settings, settings.options.skills, error);
    settings_free(&settings);
    return code;
}

/* Starts the CLI in a session of its own, and leaves nothing of that behind. */
static gw_code try_out(const gw_agent *model, gw_error *error)
{
    const gw_agent_options *given = &model->settings.options;
    char name[] = "trial-01234567", job[sizeof name + 24];
    struct string_list env = {0};
    add_plain_environment(given, &env);
    const gw_agent_options options = {
        .size = sizeof options,
        .session = name,
        .agent = given->agent,
        .args = given->args,
        .env = string_list_items(&env),
        .approve = given->approve,
        .startup_timeout_ms = given->startup_timeout_ms,
        .flags = GW_AGENT_OWN_LOGIN | GW_AGENT_NO_FILES |
                 (given->flags & (GW_AGENT_ISOLATED | GW_AGENT_OFFLINE)),
    };
    gw_agent *trial = NULL;
    gw_code code = env.failed ? fail_no_memory(error) : random_hex(strchr(name, '0'), 8, error);
    if (code == GW_OK)
        code = gw_agent_open(model->client, &options, &trial, error);
    if (code == GW_OK)
        code = gw_agent_start(trial, GW_FOREVER, error);
    uint64_t jobs = trial ? trial->job_number : 0;
    gw_agent_close(trial);
    for (; jobs > 0; jobs--) {
        (void)snprintf(job, sizeof job, "%s.%" PRIu64, name, jobs);
        gw_error removal;
        if (code == GW_ERR_CANCELLED)
            job_forget(model->client, job);
        else if (gw_job_remove(gw_client_view(model->client), job, &removal) == GW_ERR_CANCELLED)
            code = fail_as(error, &removal);
    }
    string_list_free(&env);
    return code;
}

gw_code agent_begin_install(gw_client *client, const gw_agent_options *options,
                            struct head_start *start, gw_error *error)
{
    gw_agent agent = {.client = client};
    struct string_list env = {0};
    gw_code code = check_new(&agent.settings, options, error);
    if (code == GW_OK && needs_search(&agent.settings)) {
        struct cli_search search = search_for(&agent, &env);
        code = env.failed ? fail_no_memory(error) : install_begin(client, &search, start, error);
    }
    string_list_free(&env);
    settings_free(&agent.settings);
    return code;
}

/* Only a start shows whether the sandbox's own CLI will do; later may be too late to install. */
gw_code agent_install(gw_client *client, const gw_agent_options *options,
                      const struct head_start *start, gw_error *error)
{
    gw_agent agent = {.client = client};
    struct string_list argv = {0};
    gw_code code = check_new(&agent.settings, options, error);
    if (code == GW_OK && !start->is_ready)
        code = find_program(&agent, start->job, &argv, error);
    if (code == GW_OK && agent.own_unproven)
        code = try_out(&agent, error);
    string_list_free(&argv);
    settings_free(&agent.settings);
    return code;
}

gw_code gw_agent_install(gw_client *client, const gw_agent_options *options, gw_error *error)
{
    return agent_install(client, options, &(struct head_start){0}, error);
}

/* A pushed subfolder is a symlink into its repository. From that path an agent would miss the
 * instructions above the folder, and would not know a folder that it was told to trust. A path that
 * leads nowhere is left as it is, for the launch to complain of. */
static gw_code resolve_cwd(gw_agent *agent, gw_error *error)
{
    char id[] = "resolve-01234567";
    const gw_job_options options = {
        .size = sizeof options,
        .id = id,
        .argv = (const char *[]){"/bin/sh", "-c", "cd -P -- \"$1\" && pwd -P", "gangway-resolve",
                                 agent->launch.cwd, NULL},
        .timeout_ms = RESOLVE_TIMEOUT_MS,
    };
    gw_output *output;
    gw_code code = random_hex(strchr(id, '0'), 8, error);
    if (code != GW_OK)
        return code;
    code = gw_run(gw_client_view(agent->client), &options, NULL, 0, &output, error);
    job_forget(agent->client, id);
    if (code != GW_OK)
        return code;
    if (output->result->status == 0 && *output->out == '/' && output->out_len <= PATH_MAX)
        agent->launch.cwd = string_list_printf(&agent->launch_texts, "%.*s",
                                               (int)(output->out_len - strlen("\n")), output->out);
    gw_output_free(output);
    return agent->launch.cwd ? GW_OK : fail_no_memory(error);
}

/* The hello is at hand only while the link is up. */
gw_code agent_find_folders(gw_agent *agent, gw_error *error)
{
    gw_code code = gw_client_ready(agent->client, GW_FOREVER, error);
    if (code != GW_OK)
        return code;
    const gw_agent_options *options = &agent->settings.options;
    const char *state = json_bytes_text(json_get(agent->client->hello, "state"));
    const char *home = json_bytes_text(json_get(agent->client->hello, "home"));
    const char *cwd = options->cwd ? options->cwd : "";
    const char *base = *cwd == '/' ? "" : gw_view_directory(gw_client_view(agent->client));
    if (!state)
        return fail(error, GW_ERR_PROTOCOL, "the bridge did not say where it keeps its state");

    struct string_list *texts = &agent->launch_texts;
    agent->state_folder = string_list_add(texts, state);
    agent->folder = string_list_printf(texts, "%s/agents/%s", state, options->session);
    agent->launch.cwd = string_list_printf(texts, "%s%s%s", base, *base && *cwd ? "/" : "", cwd);
    if (!agent->folder || !agent->launch.cwd)
        return fail_no_memory(error);
    agent->files.at_home = home && strcmp(home, agent->launch.cwd) == 0;
    return *cwd ? resolve_cwd(agent, error) : GW_OK;
}

/* Those that were kept are in the sandbox already, and their paths are only its word. */
static const char *const *own_skills(const gw_agent *agent)
{
    return agent->kept.options.skills ? NULL : agent->settings.options.skills;
}

static gw_code upload_skills(gw_agent *agent, gw_error *error)
{
    gw_view *view = gw_client_view(agent->client);
    struct string_list *texts = &agent->launch_texts;
    const char *folder = string_list_printf(texts, "%s/skills", agent->folder);
    agent->launch.skills = folder;
    if (folder && !own_skills(agent))
        return GW_OK;
    const char *inner = folder ? string_list_printf(texts, "%s/" SKILLS_PATH, folder) : NULL;
    if (!inner)
        return fail_no_memory(error);

    const gw_copy_options tree = {.size = sizeof tree, .flags = GW_COPY_RECURSIVE};
    gw_code code = gw_file_remove(view, inner, GW_REMOVE_RECURSIVE | GW_REMOVE_MISSING_OK, error);
    if (code == GW_OK)
        code = gw_file_mkdir(view, inner, error);
    for (const char *const *skill = agent->settings.options.skills; *skill && code == GW_OK;
         skill++)
        code = gw_upload(view, *skill, inner, &tree, error);
    return code;
}

gw_code agent_write_private(gw_agent *agent, const char *name, const struct buf *text,
                            const char **path, gw_error *error)
{
    const gw_write_options private = {.size = sizeof private, .mode = 0600};
    const char *whole = string_list_printf(&agent->launch_texts, "%s/%s", agent->folder, name);
    if (!whole || text->failed)
        return fail_no_memory(error);
    if (path)
        *path = whole;
    return gw_file_write(gw_client_view(agent->client), whole, &private, text->data, text->len,
                         error);
}

static gw_code upload_mcp_servers(gw_agent *agent, gw_error *error)
{
    struct buf text = {0};
    agent->settings.driver->mcp_file(agent->launch.mcp_servers, &text);
    gw_code code = agent_write_private(agent, "mcp.json", &text, &agent->launch.mcp_file, error);
    buf_free(&text);
    return code;
}

static gw_code upload_instructions(gw_agent *agent, gw_error *error)
{
    struct buf text = {0};
    buf_add_text(&text, agent->settings.options.instructions);
    gw_code code = agent_write_private(agent, "instructions.md", &text,
                                       &agent->launch.instructions_file, error);
    buf_free(&text);
    return code;
}

/* A credential that the sandbox has of its own could outrank the chosen one, so all are unset. */
static void add_environment(gw_agent *agent, struct string_list *env)
{
    const struct credentials *credentials = &agent->settings.credentials;
    bool gets_one_kind = agent->settings.driver->model || credentials->chosen;
    if (credentials->chosen)
        unset_credentials(env);
    for (const char *const *item = agent->settings.options.env; item && *item; item++) {
        if (!gets_one_kind || !(is_credential(*item) || credentials_value(credentials, *item)))
            string_list_add(env, *item);
    }
    agent->launch.credential = credentials->kind;
    if (agent->proxy) {
        key_add_dummy(agent, env);
        return;
    }
    string_list_add_all(env, string_list_items(&credentials->env));
    agent->launch.base_url = credentials->base_url;
    agent->launch.headers = buf_text(&credentials->more_headers);
}

gw_code prepare_launch(gw_agent *agent, struct string_list *argv, struct string_list *env,
                       gw_error *error)
{
    const struct agent_settings *settings = &agent->settings;
    string_list_free(&agent->launch_texts);
    agent->launch = (struct cli_launch){.options = &settings->options};
    gw_code code = check_launch(settings, own_skills(agent), error);
    if (code == GW_OK)
        code = settings_note(&agent->settings, error);
    if (code == GW_OK)
        code = agent_find_folders(agent, error);
    if (code == GW_OK)
        code = setup_recall(agent, error);
    if (code == GW_OK)
        code = find_program(agent, NULL, argv, error);
    if (code == GW_OK && settings->options.skills)
        code = upload_skills(agent, error);
    if (code == GW_OK && settings->options.instructions &&
        settings->driver->abilities & READS_INSTRUCTIONS)
        code = upload_instructions(agent, error);
    if (code == GW_OK)
        code = random_hex(agent->launch.password, NONCE_LEN, error);
    if (code == GW_OK)
        code = host_mcp_serve(agent, (struct json){0}, error);
    if (code == GW_OK)
        code = host_mcp_list(agent, error);
    if (code == GW_OK && agent->launch.mcp_servers && settings->driver->mcp_file)
        code = upload_mcp_servers(agent, error);
    if (code == GW_OK)
        code = key_serve(agent, (struct json){0}, error);
    if (code == GW_OK)
        add_environment(agent, env);
    return code;
}

void say_credential(const gw_agent *agent)
{
    const struct agent_settings *settings = &agent->settings;
    const char *chosen = settings->credentials.chosen;
    bool on_host = settings->options.flags & GW_AGENT_KEY_ON_HOST;
    loop_log(agent->client->loop, GW_LOG_INFO, "starting %s with %s%s", settings->driver->title,
             chosen ? chosen : "no credential from the host",
             on_host ? ", which stays on the host" : "");
}
