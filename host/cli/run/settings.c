#include "host/cli/run/settings.h"

#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "host/cli/agent/input.h"
#include "host/cli/base/options.h"
#include "host/cli/box/box.h"
#include "host/cli/sandbox/sandbox.h"

/* A file's setting is for the runs that it can apply to, and is no mistake in the others. */
static const struct {
    const char *key, *needs;
} dependents[] = {
    {"exclude", "push"}, {"include", "push"},    {"patch", "push"},    {"pull", "push"},
    {"branch", "push"},  {"with-setup", "push"}, {"retries", "check"}, {"mask", "save"},
};

/* A flag for one of these outranks a file's setting of any. */
static const char *const key_routes[] = {"key-on-host", "own-login", "pass-key"};

static const char *const agent_keys[] = {"model", "agent-bin", "agent-arg"};

/* ---- Reading ---- */

static bool list_keys(struct buf *keys)
{
    OPTION_EACH (option, run_commands)
        if (strcmp(option.spec->name, "help") != 0 && strcmp(option.spec->name, "no-config") != 0)
            buf_add(keys, (const void *)&option.spec->name, sizeof option.spec->name);
    return buf_add(keys, (const void *)&(const char *){NULL}, sizeof(const char *));
}

static bool load(struct cli *cli, struct settings_files *files)
{
    struct buf keys = {0};
    bool is_read = list_keys(&keys) || set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
    const gw_config_options options = {.size = sizeof options,
                                       .trusted_keys = (const void *)keys.data};
    is_read = is_read && !gw_config_of_user(&options, &files->user, &cli->error);
    const gw_setting *usual = gw_config_get(files->user, "push");
    const char *push = cli_has(cli, "push") || !usual ? cli_text(cli, "push") : *usual->values;
    is_read = is_read && (files->is_for_many ||
                          !gw_config_of_project(push, &options, &files->project, &cli->error));
    buf_free(&keys);
    return is_read;
}

static bool is_set(const struct cli *cli, const struct settings_files *files, const char *key)
{
    return cli_has(cli, key) || gw_config_get(files->project, key) ||
           gw_config_get(files->user, key);
}

static void unset(struct settings_files *files, const char *key)
{
    gw_config_unset(files->project, key);
    gw_config_unset(files->user, key);
}

static bool is_for_new_sandbox(const struct option_walk *option)
{
    return option->heading && strcmp(option->heading, SANDBOX_HEADING) == 0;
}

const char *option_for_new_sandbox(const struct cli *cli)
{
    OPTION_EACH (option, run_commands)
        if (is_for_new_sandbox(&option) && cli_has(cli, option.spec->name))
            return option.spec->name;
    return NULL;
}

/* A network policy is never dropped in silence: it stays, to be applied or refused. */
static void drop_sandbox(gw_config *config)
{
    OPTION_EACH (option, run_commands) {
        const char *key = option.spec->name;
        if (is_for_new_sandbox(&option) && strcmp(key, "allow") != 0 && strcmp(key, "deny") != 0)
            gw_config_unset(config, key);
    }
}

/* Whether a stronger source makes another choice than `config` does. */
static bool is_overruled(const struct cli *cli, const struct settings_files *files,
                         const gw_config *config, const char *key)
{
    const gw_setting *own = gw_config_get(config, key),
                     *of_project = gw_config_get(files->project, key);
    const char *chosen =
        cli_has(cli, key) || !of_project ? cli_text(cli, key) : *of_project->values;
    return own && *own->values && chosen && strcmp(*own->values, chosen) != 0;
}

/* What a file says beside its provider or its agent is about that one. */
static void drop_unsuited(const struct cli *cli, struct settings_files *files)
{
    gw_config *configs[] = {files->user, files->project};
    if (option_for_new_sandbox(cli))
        unset(files, "in");
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (is_set(cli, files, "in") || is_overruled(cli, files, configs[i], "provider"))
            drop_sandbox(configs[i]);
        for (size_t key = 0; key < COUNT_OF(agent_keys); key++)
            if (is_overruled(cli, files, configs[i], "agent"))
                gw_config_unset(configs[i], agent_keys[key]);
    }
}

/* What is excluded anywhere stays so. */
static void drop_outranked(const struct cli *cli, struct settings_files *files)
{
    OPTION_EACH (option, run_commands) {
        const char *key = option.spec->name;
        if (strcmp(key, "exclude") == 0)
            continue;
        if (cli_has(cli, key) || !cli_takes(cli, key))
            unset(files, key);
        else if (gw_config_get(files->project, key))
            gw_config_unset(files->user, key);
    }
    for (size_t given = 0; given < COUNT_OF(key_routes); given++)
        for (size_t i = 0; cli_has(cli, key_routes[given]) && i < COUNT_OF(key_routes); i++)
            unset(files, key_routes[i]);
    for (size_t i = 0; !files->is_for_many && i < COUNT_OF(dependents); i++)
        if (!is_set(cli, files, dependents[i].needs))
            unset(files, dependents[i].key);
}

static bool give(struct cli *cli, const char *source, const struct option_spec *spec,
                 const gw_setting *setting)
{
    bool is_true = strcmp(setting->json, "true") == 0, is_flag = spec->kind == OPTION_FLAG;
    if ((is_true || strcmp(setting->json, "false") == 0) != is_flag ||
        (*setting->json == '[' && spec->kind != OPTION_LIST))
        return set_error(&cli->error, GW_ERR_INVALID, "%s: \"%s\" takes %s%s", source, spec->name,
                         spec->kind == OPTION_LIST ? "an array of "
                         : is_flag                 ? ""
                                                   : "one ",
                         is_flag ? "true or false" : spec->value);
    for (const char *const *value = setting->values; *value && (is_true || !is_flag); value++)
        if (!options_give(cli, spec->name, *value, source))
            return false;
    return true;
}

bool settings_files_read(struct cli *cli, struct settings_files *files)
{
    if (cli_has(cli, "no-config"))
        return true;
    if (!load(cli, files))
        return false;
    const gw_config_info *project = files->project ? gw_config_describe(files->project) : NULL;
    if (project && !cli_has(cli, "push") &&
        !options_give(cli, "push", project->folder, project->source))
        return false;
    drop_unsuited(cli, files);
    drop_outranked(cli, files);
    OPTION_EACH (option, run_commands) {
        const gw_setting *setting = gw_config_get(files->user, option.spec->name);
        if (setting && !setting->is_tasks_own &&
            !give(cli, gw_config_describe(files->user)->source, option.spec, setting))
            return false;
    }
    return true;
}

void settings_files_free(struct settings_files *files)
{
    gw_config_free(files->user);
    gw_config_free(files->project);
}

/* ---- Telling ---- */

void say_settings(const gw_config *config)
{
    const gw_config_info *info = config ? gw_config_describe(config) : NULL;
    struct buf keys = {0};
    for (size_t i = 0; info && i < info->count; i++)
        buf_printf(&keys, "%s%s", i ? ", " : "", info->settings[i]->key);
    if (info && keys.len)
        cli_say("%s sets %s", info->source, keys.data);
    buf_free(&keys);
}

/* As JSON, in which nothing can hide from the person who reads it. */
bool say_commands(const gw_config *config)
{
    struct buf line = {0};
    bool is_said =
        buf_printf(&line, "  %s", gw_config_describe(config)->commands) && end_json_line(&line);
    if (is_said)
        (void)fputs(line.data, stderr);
    buf_free(&line);
    return is_said;
}

/* ---- Applying ---- */

static bool person_agrees(void)
{
    char answer[16];
    const char *reason;
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead is no answer */
    (void)fputs("  Run them, now and until they change? y or n: ", stderr);
    ssize_t len = read(STDIN_FILENO, answer, sizeof answer - 1);
    answer[len > 0 ? len : 0] = '\0';
    answer[strcspn(answer, " \r\n")] = '\0';
    return read_answer(answer, &reason);
}

static bool seek_consent(struct cli *cli, const gw_config *project, bool may_ask)
{
    cli_say("%s:", cli->error.message);
    if (say_commands(project) && may_ask && person_agrees())
        return gw_config_consent(project, cli_provider(cli), &cli->error) == GW_OK;
    return set_error(&cli->error, GW_ERR_FORBIDDEN,
                     "nothing was run: `gangway config --trust` in %s gives your consent to its "
                     "commands, and --no-config leaves them out",
                     gw_config_describe(project)->folder);
}

bool settings_files_apply(struct cli *cli, struct settings_files *files, bool may_ask,
                          gw_task_options *task, gw_sandbox_options *sandbox,
                          gw_agent_options *agent)
{
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_config_apply(files->user, provider, task, sandbox, agent, &cli->error))
        return false;
    gw_code code = gw_config_apply(files->project, provider, task, sandbox, agent, &cli->error);
    if (code == GW_ERR_FORBIDDEN && seek_consent(cli, files->project, may_ask))
        code = gw_config_apply(files->project, provider, task, sandbox, agent, &cli->error);
    return code == GW_OK;
}
