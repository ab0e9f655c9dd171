/* gangway diff and pull, and the same steps for gangway run. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/file_private.h"

/* A patch holds whatever the sandbox's files do, so a terminal gets it defused. */
static bool print_patch(void *user, const void *data, size_t len)
{
    int *error = user;
    if (isatty(STDOUT_FILENO))
        print_untrusted(stdout, data, len);
    else if (!write_fully(STDOUT_FILENO, data, len))
        *error = errno;
    return *error == 0;
}

bool cli_save_patch(struct cli *cli, gw_project *project, const char *file)
{
    if (strcmp(file, "-") == 0) {
        int error = 0;
        gw_code code = gw_diff(project, print_patch, &error, &cli->error);
        if (error != 0 && error != EINTR) {
            cli->error.code = error == EPIPE ? GW_ERR_CLOSED : GW_ERR_IO;
            (void)snprintf(cli->error.message, sizeof cli->error.message,
                           "cannot write the patch to stdout: %s", strerror(error));
        }
        (void)fflush(stdout);
        return code == GW_OK;
    }
    uint64_t size;
    char text[SIZE_TEXT_SIZE];
    if (gw_diff_save(project, file, &size, &cli->error) != GW_OK)
        return false;
    if (size == 0)
        cli_say("nothing has changed, so %s is empty", file);
    else
        cli_say("wrote the patch to %s (%s)", file, format_size(size, text));
    return true;
}

static bool pull(struct cli *cli, gw_project *project, const char *to,
                 const gw_copy_options *options, struct meter *meter)
{
    gw_code code = gw_pull(project, to, options, &cli->error);
    meter_clear(meter);
    if (code == GW_OK)
        meter_summarise(meter, options->flags & GW_COPY_DRY_RUN ? "dry run" : "pulled");
    return code == GW_OK;
}

bool cli_pull(struct cli *cli, gw_project *project, const char *to)
{
    struct meter meter;
    gw_copy_options options = meter_start(&meter, 0);
    return pull(cli, project, to, &options, &meter);
}

/* ---- The commands ---- */

static const char *local_directory(const struct cli *cli)
{
    return cli->arg_count > 1 ? cli->args[1] : ".";
}

static gw_project *open_project(struct cli *cli)
{
    gw_view *view = open_view(cli, cli->args[0]);
    gw_project *project = NULL;
    if (view)
        (void)gw_project_open(view, cli_text(cli, "project"), &project, &cli->error);
    return project;
}

int run_diff(struct cli *cli)
{
    const char *file = cli_text(cli, "patch");
    gw_project *project = open_project(cli);
    bool ok = project && cli_save_patch(cli, project, file ? file : "-");
    gw_project_close(project);
    if (ok)
        return finish_output();
    return cli->error.code == GW_ERR_CLOSED ? EXIT_SIGNALED + SIGPIPE : cli_report(cli);
}

int run_pull(struct cli *cli)
{
    struct meter meter;
    gw_copy_options options = meter_start_for(&meter, cli, 0);
    meter.list = meter.list == LIST_NOTHING ? LIST_TEXT : meter.list;
    gw_project *project = open_project(cli);
    bool ok = project && pull(cli, project, local_directory(cli), &options, &meter);
    gw_project_close(project);
    int status = finish_output();
    return ok ? status : cli_report(cli);
}
