/* Which values this process takes for secrets. */
#include <stdlib.h>
#include <string.h>

#include "host/cli/box/box.h"
#include "host/cli/debug/debug.h"

extern char **environ;

const struct option_spec mask_options[] = {
    {"mask", 0, OPTION_LIST, "K[=V]", "also mask this variable's value, whatever its name"},
    {0},
};

static void add(void *user, const char *value, size_t len)
{
    struct buf *list = user;
    char *copy = strndup(value, len);
    if (!copy || !buf_add(list, &copy, sizeof copy)) {
        list->failed = true;
        free(copy);
    }
}

static const char *value_given(const char *const *variables, const char *name)
{
    const char *value = NULL;
    size_t len = strlen(name);
    for (; *variables; variables++)
        if (strncmp(*variables, name, len) == 0 && (*variables)[len] == '=')
            value = *variables + len + 1;
    return value;
}

/* A value that was asked for by name must not be passed over in silence. */
static bool add_named(struct cli *cli, struct buf *list, const char *variable)
{
    int len = (int)strcspn(variable, "=");
    const char *value =
        variable[len] ? variable + len + 1 : value_given(cli_list(cli, "env"), variable);
    if (!value && !(value = cli_setting(cli, variable)))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--mask takes a variable that is set here, or NAME=value");
    if (strlen(value) < GW_SECRET_MIN)
        return set_error(&cli->error, GW_ERR_INVALID,
                         "%.*s is too short to mask: under %d bytes, it would match by chance", len,
                         variable, GW_SECRET_MIN);
    add(list, value, strlen(value));
    return true;
}

static bool gather(struct cli *cli, struct buf *list)
{
    if (!box_read_env_files(cli))
        return false;
    gw_find_secrets((const char *const *)environ, add, list);
    gw_find_secrets((const char *const *)cli->box->from_files.items, add, list);
    gw_find_secrets(cli_list(cli, "env"), add, list);
    const char *token;
    for (size_t i = 0; cli_sandbox(cli) && (token = gw_sandbox_secret(cli_sandbox(cli), i)); i++)
        add(list, token, strlen(token));
    for (const char *const *variable = cli_list(cli, "mask"); *variable; variable++)
        if (!add_named(cli, list, *variable))
            return false;
    return buf_add(list, &(char *){NULL}, sizeof(char *)) ||
           set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
}

char **cli_secrets(struct cli *cli)
{
    struct buf list = {0};
    bool is_whole = gather(cli, &list);
    char **secrets = (char **)(void *)list.data;
    if (is_whole)
        return secrets;
    for (size_t i = 0; i < list.len / sizeof *secrets; i++)
        free(secrets[i]);
    buf_free(&list);
    return NULL;
}

void cli_secrets_free(char **secrets)
{
    cli_env_free(secrets);
}
