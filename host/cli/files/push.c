/* gangway push. */
#include "host/cli/files/private.h"

static gw_project *push(struct cli *cli, gw_view *view, const char *from, const char *to)
{
    struct meter meter;
    gw_copy_options options = meter_start(&meter, 0);
    options.exclude = cli_list(cli, "exclude");
    options.include = cli_list(cli, "include");
    options.private_files = cli_list(cli, "env-file");
    gw_project *project;
    gw_code code = gw_push(view, from, to, &options, &project, &cli->error);
    meter_clear(&meter);
    if (code == GW_OK)
        say_pushed(&meter, gw_project_directory(project));
    return project;
}

int run_push(struct cli *cli)
{
    gw_view *view = open_view(cli, cli->args[0]);
    gw_project *project =
        view ? push(cli, view, cli->arg_count > 1 ? cli->args[1] : ".", cli_text(cli, "project"))
             : NULL;
    if (!project)
        return cli_report(cli);
    if (gw_project_can_diff(project, &cli->error) != GW_OK)
        cli_say("%s", cli->error.message);
    (void)puts(gw_project_directory(project));
    gw_project_close(project);
    return finish_output();
}
