/* The wrapper: a shell script that runs `gangway wrap` with the options that wrote it. An SDK may
 * start it in any folder and with an environment of its own, so its paths are absolute. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/cli/base/options.h"
#include "host/cli/box/box.h"
#include "host/cli/wrap/wrap.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define SCRIPT_MAX MIB

/* The Claude Agent SDK hands a file with one of these endings to Node. */
static bool looks_like_javascript(const char *path)
{
    static const char *const endings[] = {".js", ".mjs", ".ts", ".tsx", ".jsx"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++) {
        if (strcmp(ending, endings[i]) == 0)
            return true;
    }
    return false;
}

/* An empty file is what mktemp leaves. */
static bool may_replace(const char *path)
{
    struct stat status;
    struct buf text = {.max = SCRIPT_MAX};
    bool may =
        lstat(path, &status) < 0 ||
        (load_file(AT_FDCWD, path, &text) &&
         (text.len == 0 || strncmp(text.data, GW_WRAPPER_HEAD, strlen(GW_WRAPPER_HEAD)) == 0));
    buf_free(&text);
    return may;
}

static bool check_path(struct cli *cli)
{
    const char *path = cli_text(cli, "out");
    if (!*path)
        return set_error(&cli->error, GW_ERR_INVALID, "--out needs the name of a file");
    if (looks_like_javascript(path))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "an SDK would take %s for JavaScript; leave out the ending", path);
    return may_replace(path) ||
           set_error(&cli->error, GW_ERR_EXISTS,
                     "%s exists and is no wrapper, so it stays as it is; choose another --out",
                     path);
}

/* A wrapper mostly lies in the project, and so gets synced and committed. */
static bool check_variable(struct cli *cli, const char *variable)
{
    static const char *const endings[] = {"_KEY", "_TOKEN"};
    size_t len = strcspn(variable, "=");
    for (size_t i = 0; variable[len] && variable[len + 1] && i < COUNT_OF(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (len >= ending && memcmp(variable + len - ending, endings[i], ending) == 0)
            return set_error(&cli->error, GW_ERR_INVALID,
                             "the value of %.*s would be written into the wrapper; give --env the "
                             "name alone, to take it at each run, or use --env-file",
                             (int)len, variable);
    }
    return true;
}

bool script_check(struct cli *cli)
{
    const char *const *variable = cli_list(cli, "env");
    while (*variable && check_variable(cli, *variable))
        variable++;
    return !*variable && check_path(cli);
}

static void put_quoted(struct buf *out, const char *text)
{
    buf_add_char(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_char(out, *text);
    }
    buf_add_char(out, '\'');
}

static void put_option(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, " \\\n    --%s%s", name, value ? "=" : "");
    if (value)
        put_quoted(out, value);
}

static bool put_env_file(struct cli *cli, struct buf *out, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "a wrapper reads its --env-file at each run, so %s must be a regular file",
                         path);
    put_option(out, "env-file", real);
    return true;
}

static bool put_given_options(struct cli *cli, struct buf *out)
{
    OPTION_EACH (option, cli->command) {
        const char *name = option.spec->name;
        if (!cli_has(cli, name) || strcmp(name, "out") == 0)
            continue;
        if (option.spec->kind == OPTION_FLAG)
            put_option(out, name, NULL);
        for (const char *const *value = cli_list(cli, name); *value; value++) {
            if (strcmp(name, "env-file") != 0)
                put_option(out, name, *value);
            else if (!put_env_file(cli, out, *value))
                return false;
        }
    }
    return true;
}

/* Python's SDK allows this question two seconds. */
static void put_version(struct buf *out, const gw_wrap_cli *found)
{
    buf_add_text(out, "case \"$#:$1\" in");
    for (const char *const *option = found->version_options; *option; option++)
        buf_printf(out, "%s 1:%s", option == found->version_options ? "" : " |", *option);
    buf_add_text(out, ") printf '%s\\n' ");
    put_quoted(out, found->version);
    buf_add_text(out, "; exit ;; esac\n");
}

static void put_home(struct buf *out, const char *home)
{
    char real[PATH_MAX];
    if (!home)
        return;
    buf_add_text(out, "export GANGWAY_HOME=");
    put_quoted(out, realpath(home, real) ? real : home);
    buf_add_char(out, '\n');
}

static bool put_script(struct cli *cli, const char *self, const gw_wrap_cli *found, struct buf *out)
{
    gw_provider *provider = cli_provider(cli);
    if (!provider)
        return false;
    buf_printf(out, GW_WRAPPER_HEAD ". It runs %s in a sandbox.\n", cli->args[ARG_AGENT]);
    put_version(out, found);
    put_home(out, gw_provider_home(provider));
    buf_add_text(out, "exec ");
    put_quoted(out, self);
    buf_printf(out, " wrap %s ", cli->args[ARG_AGENT]);
    put_quoted(out, cli->args[ARG_BOX]);
    if (!put_given_options(cli, out))
        return false;
    if (!cli_has(cli, "agent-bin"))
        put_option(out, "installed", found->program);
    buf_add_text(out, " \\\n    --wrapper=\"$0\" -- \"$@\"\n");
    return !out->failed || set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
}

/* Only for its owner, since an --env may hold a secret. */
bool script_write(struct cli *cli, const char *self, const gw_wrap_cli *found)
{
    const char *path = cli_text(cli, "out");
    struct buf script = {0};
    struct fault fault;
    bool is_written = put_script(cli, self, found, &script) &&
                      ((make_parents(path, &fault) &&
                        replace_file(path, script.data, script.len, S_IRWXU, false, &fault)) ||
                       set_error(&cli->error, GW_ERR_IO, "%s", fault.message));
    buf_free(&script);
    return is_written;
}
