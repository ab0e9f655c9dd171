#include "host/cli/box/env.h"

#include <stdlib.h>
#include <string.h>

#include "host/cli/box/env_check.h"

const struct option_spec env_options[] = {
    {"env", 'e', OPTION_LIST, "K[=V]", "set a variable in the sandbox; K alone passes on yours"},
    {"env-file", 0, OPTION_LIST, "FILE",
     "set variables from a file; E2B_* and GANGWAY_* stay on the host"},
    {0},
};

const struct option_spec settings_option[] = {
    {"env-file", 0, OPTION_LIST, "FILE", "take E2B_* and GANGWAY_* settings from a file"},
    {0},
};

static bool is_value_of(struct cli *cli, const char *secret_name, const char *value)
{
    const char *secret = cli_setting(cli, secret_name);
    return secret && strcmp(secret, value) == 0;
}

/* `variable` is NAME=value, or a name alone. */
static bool add_variable(struct cli *cli, struct variables *env, const char *variable)
{
    size_t len = strcspn(variable, "=");
    if (len == 0)
        return set_error(&cli->error, GW_ERR_INVALID, "--env takes NAME or NAME=value");
    if (gw_is_host_secret(variable))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "%.*s must never enter a sandbox; leave it out", (int)len, variable);

    const char *value =
        variable[len] ? variable + len + 1 : variables_get(&cli->box->from_files, variable);
    if (!value && !(value = getenv(variable)))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--env %s passes on a variable that is not set here; export it, or write "
                         "--env %s=value",
                         variable, variable);
    if (is_value_of(cli, "E2B_API_KEY", value) || is_value_of(cli, "GANGWAY_TOKEN", value))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "%.*s holds the E2B key or the bridge's token, which must never enter a "
                         "sandbox; leave it out",
                         (int)len, variable);
    return variables_set(env, variable, len, value) ||
           set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
}

static bool gather(struct cli *cli, struct variables *env)
{
    if (!box_read_env_files(cli))
        return false;
    const struct variables *from_files = &cli->box->from_files;
    for (size_t i = 0; i < from_files->count; i++)
        if (!is_host_setting(from_files->items[i]) && !add_variable(cli, env, from_files->items[i]))
            return false;
    for (const char *const *variable = cli_list(cli, "env"); *variable; variable++)
        if (!add_variable(cli, env, *variable))
            return false;
    if (!env->items && !(env->items = calloc(1, sizeof *env->items)))
        return set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
    return env_check_sent(cli, env);
}

char **cli_env(struct cli *cli)
{
    struct variables env = {0};
    if (!gather(cli, &env))
        variables_free(&env);
    return variables_take(&env);
}

void cli_env_free(char **env)
{
    for (char **variable = env; variable && *variable; variable++)
        free(*variable);
    free(env);
}
