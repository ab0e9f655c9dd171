/* Which values this process takes for secrets. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "host/cli/box.h"
#include "host/cli/debug.h"

extern char **environ;

const struct option_spec mask_options[] = {
    {"mask", 0, OPTION_LIST, "K[=V]", "also mask this variable's value, whatever its name"},
    {0},
};

static void add(struct buf *list, const char *value, size_t len)
{
    char *copy = strndup(value, len);
    if (!copy || !buf_add(list, &copy, sizeof copy)) {
        list->failed = true;
        free(copy);
    }
}

/* One of its words ends in one of these, as in PGPASSWORD, but not in MAX_TOKENS. */
static bool suggests_secret(const char *name, size_t len)
{
    static const char *const endings[] = {"KEY",  "TOKEN", "SECRET",     "PASSWORD",    "PASSWD",
                                          "PASS", "AUTH",  "CREDENTIAL", "CREDENTIALS", "HEADERS"};
    for (size_t end = 1; end <= len; end++) {
        if (end < len && isalpha((unsigned char)name[end]))
            continue;
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            size_t ending = strlen(endings[i]);
            if (ending <= end && strncasecmp(name + end - ending, endings[i], ending) == 0)
                return true;
        }
    }
    return false;
}

static void add_url_password(struct buf *list, const char *value)
{
    const char *user = strstr(value, "://");
    if (!user)
        return;
    user += strlen("://");
    const char *colon = user + strcspn(user, ":@/");
    size_t len = *colon == ':' ? strcspn(colon + 1, "@/") : 0;
    if (len && colon[1 + len] == '@')
        add(list, colon + 1, len);
}

static void add_variables(struct buf *list, const char *const *variables)
{
    for (; variables && *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        if (!equals)
            continue;
        const char *value = equals + 1;
        bool is_path = value[0] == '/' && access(value, F_OK) == 0; /* as SSH_AUTH_SOCK is */
        if (!is_path && suggests_secret(*variables, (size_t)(equals - *variables)))
            add(list, value, strlen(value));
        add_url_password(list, value);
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
        return box_fail(&cli->error, GW_ERR_INVALID,
                        "--mask takes a variable that is set here, or NAME=value");
    if (strlen(value) < GW_SECRET_MIN)
        return box_fail(&cli->error, GW_ERR_INVALID,
                        "%.*s is too short to mask: under %d bytes, it would match by chance", len,
                        variable, GW_SECRET_MIN);
    add(list, value, strlen(value));
    return true;
}

static bool gather(struct cli *cli, struct buf *list)
{
    if (!box_read_env_files(cli))
        return false;
    add_variables(list, (const char *const *)environ);
    add_variables(list, (const char *const *)cli->box->from_files.items);
    add_variables(list, cli_list(cli, "env"));
    const char *token;
    for (size_t i = 0; cli_sandbox(cli) && (token = gw_sandbox_secret(cli_sandbox(cli), i)); i++)
        add(list, token, strlen(token));
    for (const char *const *variable = cli_list(cli, "mask"); *variable; variable++)
        if (!add_named(cli, list, *variable))
            return false;
    return buf_add(list, &(char *){NULL}, sizeof(char *)) ||
           box_fail(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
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
