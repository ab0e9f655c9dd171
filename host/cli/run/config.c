/* `gangway config`: what `run` would be given here, and by whom. */
#include <string.h>

#include "host/cli/base/options.h"
#include "host/cli/box/box.h"
#include "host/cli/run/settings.h"

#define FLAG_SOURCE "command line"

const struct option_spec config_options[] = {
    {"trust", 0, OPTION_FLAG, NULL, "let the project's commands run where there is no isolation"},
    {0},
};

/* A variable's value and inline JSON are where keys stand, and a URL can hold a password. */
static void put_shown(struct buf *out, const struct option_spec *spec, const char *value)
{
    const char *at = strstr(value, "://") ? strchr(value, '@') : NULL;
    size_t len = strlen(value), shown = len;
    if (spec->value && strcmp(spec->value, "K[=V]") == 0)
        shown = min_u64(strcspn(value, "=") + 1, len);
    else if (at || (spec->value && strstr(spec->value, "JSON") && *value != '@'))
        shown = 0;
    struct buf text = {0};
    out->failed |= !buf_printf(&text, "%.*s%s", (int)shown, value, shown < len ? "***" : "");
    json_put_text(out, NULL, buf_text(&text));
    buf_free(&text);
}

static void put_value(struct buf *out, const struct option_spec *spec, const char *const *values)
{
    if (spec->kind == OPTION_FLAG) {
        json_put_bool(out, NULL, true);
    } else if (spec->kind == OPTION_NUMBER) {
        uint64_t number;
        json_put_u64(out, NULL, parse_whole_number(*values, &number) ? number : 0);
    } else if (spec->kind != OPTION_LIST) {
        put_shown(out, spec, *values);
    } else {
        json_open_array(out, NULL);
        for (; *values; values++)
            put_shown(out, spec, *values);
        json_close_array(out);
    }
}

static int show(const struct cli *cli, const struct option_spec *spec, const char *const *values,
                const char *source)
{
    struct buf value = {0}, line = {0};
    put_value(&value, spec, values);
    line.failed = value.failed;
    if (cli_has(cli, "json")) {
        json_open_object(&line, NULL);
        json_put_text(&line, "key", spec->name);
        json_put_source(&line, "value", buf_text(&value), value.len);
        json_put_text(&line, "source", source);
        json_close_object(&line);
    } else {
        buf_printf(&line, "%-15s %-30s (%s)\n", spec->name, buf_text(&value), source);
    }
    buf_free(&value);
    return cli_has(cli, "json") ? print_json_and_free(&line) : print_text_and_free(&line);
}

static int show_option(const struct cli *cli, const struct settings_files *files,
                       const struct option_spec *spec)
{
    const gw_config *configs[] = {files->project, files->user};
    const char *source = options_source(cli, spec->name);
    int status = 0;
    if (cli_has(cli, spec->name) && (source || strcmp(spec->name, "json") != 0))
        status = show(cli, spec, cli_list(cli, spec->name), source ? source : FLAG_SOURCE);
    for (size_t i = 0; !status && i < COUNT_OF(configs); i++) {
        const gw_setting *setting = gw_config_get(configs[i], spec->name);
        if (setting && setting->is_tasks_own)
            status = show(cli, spec, setting->values, gw_config_describe(configs[i])->source);
    }
    return status;
}

static int trust(struct cli *cli, const gw_config *project, const gw_provider *provider)
{
    const gw_config_info *info = project ? gw_config_describe(project) : NULL;
    if (!info)
        return cli_fail("there is no gangway.json here to trust");
    if (info->commands && gw_config_consent(project, provider, &cli->error))
        return cli_report(cli);
    cli_say(info->commands
                ? "these commands in %s may now run with no isolation, until they change:"
                : "%s has no commands, so it needs no consent",
            info->source);
    return !info->commands || say_commands(project) ? 0 : cli_fail("out of memory");
}

static int show_all(struct cli *cli, const struct settings_files *files)
{
    const gw_provider *provider = cli_provider(cli);
    int status = provider ? 0 : cli_report(cli);
    if (!status && cli_has(cli, "trust"))
        return trust(cli, files->project, provider);
    OPTION_EACH (option, run_commands)
        status = status ? status : show_option(cli, files, option.spec);
    if (!status && !files->user && !files->project && !cli_has(cli, "no-config"))
        cli_say("there is no gangway.json here, and you have no ~/.config/gangway/config.json");
    if (!status && files->project && !gw_config_has_consent(files->project, provider))
        cli_say("with no isolation, the project's commands need your consent; --trust gives it");
    return status;
}

int command_config(struct cli *cli)
{
    struct settings_files files = {0};
    int status = settings_files_read(cli, &files) ? show_all(cli, &files) : cli_report(cli);
    settings_files_free(&files);
    return status;
}
