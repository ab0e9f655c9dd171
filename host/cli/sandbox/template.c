/* `template build`, `print`, `ls` and `rm`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/cli/sandbox/commands.h"

#define NAME_WIDTH_MAX 60

const struct option_spec template_options[] = {
    {"agent", 0, OPTION_LIST, "claude|codex|opencode", "add this agent's pinned CLI"},
    {"setup", 0, OPTION_LIST, "CMD", "run a shell command in the template, as its user"},
    {"from-image", 0, OPTION_TEXT, "IMAGE", "start from a Docker image (default node:24)"},
    {"from-template", 0, OPTION_TEXT, "NAME", "start from another template"},
    {"cpus", 0, OPTION_NUMBER, "N", "CPUs of each sandbox (default 2)"},
    {"memory", 0, OPTION_NUMBER, "MB", "memory of each sandbox (default 2048)"},
    {"no-cache", 0, OPTION_FLAG, NULL, "run every step again"},
    {0},
};

static gw_template_options read_options(const struct cli *cli)
{
    return (gw_template_options){
        .size = sizeof(gw_template_options),
        .name = cli->args[1],
        .from_image = cli_text(cli, "from-image"),
        .from_template = cli_text(cli, "from-template"),
        .agents = cli_list(cli, "agent"),
        .setup = cli_list(cli, "setup"),
        .cpus = (uint32_t)min_u64(cli_number(cli, "cpus", 0), UINT32_MAX),
        .memory_mb = (uint32_t)min_u64(cli_number(cli, "memory", 0), UINT32_MAX),
        .flags = cli_has(cli, "no-cache") ? GW_TEMPLATE_NO_CACHE : 0,
    };
}

static void put_template(struct buf *json, const gw_template_info *info)
{
    json_open_object(json, NULL);
    json_put_text(json, "name", info->name);
    json_put_text(json, "id", info->id);
    json_put_text(json, "build_id", info->build_id);
    json_put_text(json, "status", info->status);
    json_put_u64(json, "cpus", info->cpus);
    json_put_u64(json, "memory_mb", info->memory_mb);
    if (info->disk_mb)
        json_put_u64(json, "disk_mb", info->disk_mb);
    json_put_u64(json, "updated_ms", info->updated_ms);
    json_put_bool(json, "snapshot", info->snapshot);
    json_close_object(json);
}

static int print_object(const gw_template_info *info)
{
    struct buf json = {0};
    put_template(&json, info);
    return print_json_and_free(&json);
}

static int print_array(const gw_template_list *list)
{
    struct buf json = {0};
    json_open_array(&json, NULL);
    for (size_t i = 0; i < list->count; i++)
        put_template(&json, list->templates[i]);
    json_close_array(&json);
    return print_json_and_free(&json);
}

static int print_table(const gw_template_list *list)
{
    size_t widest = strlen("NAME");
    for (size_t i = 0; i < list->count; i++)
        widest = max_u64(widest, strlen(list->templates[i]->name));
    int width = (int)min_u64(widest, NAME_WIDTH_MAX);
    int status = print_line("%-*s  STATUS    CPUS  MEMORY    ID", width, "NAME");
    for (size_t i = 0; i < list->count && !status; i++) {
        const gw_template_info *info = list->templates[i];
        const char *name = *info->name ? info->name : "-";
        if (info->snapshot)
            status = print_line("%-*s  snapshot     -         -  %s", width, name, info->id);
        else
            status = print_line("%-*s  %-8s  %4" PRIu64 "  %5" PRIu64 " MB  %s", width, name,
                                info->status, info->cpus, info->memory_mb, info->id);
    }
    return status;
}

static int build(struct cli *cli)
{
    const gw_template_options options = read_options(cli);
    gw_template_list *built;
    gw_provider *provider = cli_provider(cli);
    cli_catch_signals(cli);
    if (!provider || gw_template_build(provider, &options, &built, &cli->error))
        return cli_report(cli);
    const char *name = built->templates[0]->name;
    cli_say("the template is ready: give --template %s to `gangway new` or `gangway run`", name);
    int status = cli_has(cli, "json") ? print_object(built->templates[0]) : print_line("%s", name);
    gw_template_list_free(built);
    return status;
}

static int print(struct cli *cli)
{
    const gw_template_options options = read_options(cli);
    char *dockerfile;
    if (cli_has(cli, "json"))
        return cli_fail("`template print` gives a Dockerfile, and takes no --json");
    if (gw_template_dockerfile(&options, &dockerfile, &cli->error))
        return cli_report(cli);
    (void)fputs(dockerfile, stdout); /* main() reports a failure */
    free(dockerfile);
    return 0;
}

static int refuse_build_options(const struct cli *cli)
{
    for (const struct option_spec *spec = template_options; spec->name; spec++)
        if (cli_has(cli, spec->name))
            return cli_fail("--%s is for `template build` and `template print`", spec->name);
    return 0;
}

static int list(struct cli *cli)
{
    if (cli->args[1])
        return cli_fail("`template ls` lists all the templates, and takes no name");
    if (refuse_build_options(cli))
        return EXIT_GANGWAY;
    gw_template_list *templates;
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_templates(provider, &templates, &cli->error))
        return cli_report(cli);
    int status = cli_has(cli, "json") ? print_array(templates) : print_table(templates);
    gw_template_list_free(templates);
    return status;
}

static int rm(struct cli *cli)
{
    const char *name = cli->args[1];
    if (!name)
        return cli_fail(
            "say which template or snapshot to remove; `gangway template ls` lists them");
    if (refuse_build_options(cli))
        return EXIT_GANGWAY;
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_template_remove(provider, name, &cli->error))
        return cli_report(cli);
    if (!cli_has(cli, "json"))
        return print_line("%s", name);

    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "removed", name);
    json_close_object(&json);
    return print_json_and_free(&json);
}

int command_template(struct cli *cli)
{
    const char *action = cli->args[0];
    if (strcmp(action, "build") == 0)
        return build(cli);
    if (strcmp(action, "print") == 0)
        return print(cli);
    if (strcmp(action, "ls") == 0)
        return list(cli);
    if (strcmp(action, "rm") == 0)
        return rm(cli);
    return cli_fail("`template` can rm, build, print or ls, but not \"%.60s\"", action);
}
