/* `gangway exec` and `gangway shell`. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/base/terminal.h"
#include "host/cli/box/box.h"
#include "host/cli/box/expiry.h"
#include "host/cli/jobs/jobs.h"
#include "host/cli/relay/relay.h"
#include "host/cli/relay/view.h"

const struct option_spec process_options[] = {
    {"cwd", 0, OPTION_TEXT, "DIR", "where to run, relative to the sandbox's working directory"},
    {"user", 0, OPTION_TEXT, "NAME", "run as this user (the bridge must be root)"},
    {"id", 0, OPTION_TEXT, "JOB", "name the job; if it exists, it is not run again"},
    {"record", 0, OPTION_FLAG, NULL, "keep all its output on the sandbox's disk, for `logs`"},
    {"keep-children", 0, OPTION_FLAG, NULL, "leave its descendants running when it exits"},
    {0},
};

const struct option_spec exec_options[] = {
    {"command", 'c', OPTION_TEXT, "STRING", "a command line for /bin/sh"},
    {"stdin", 'i', OPTION_FLAG, NULL, "forward stdin; without this it is empty"},
    {"tty", 't', OPTION_FLAG, NULL, "give the job a terminal"},
    {"timeout", 0, OPTION_DURATION, "D", "stop the job after this long, and exit 124"},
    {"grace", 0, OPTION_DURATION, "D", "time between TERM and KILL (default 5s)"},
    {"detach", 'd', OPTION_FLAG, NULL,
     "print the job's id and leave it running, recorded; see --when-full"},
    {"when-full", 0, OPTION_TEXT, "block|drop",
     "when unread output fills its quota: block (default), or drop the oldest"},
    {"restart", 0, OPTION_FLAG, NULL, "with --detach: run it again when it fails"},
    {"login", 'l', OPTION_FLAG, NULL, "start with what the sandbox's profile sets now"},
    {"changes", 0, OPTION_FLAG, NULL, "report the files that it added, changed and removed"},
    {0},
};

static uint32_t job_flags(const struct cli *cli)
{
    static const struct {
        const char *option;
        uint32_t flag;
    } table[] = {
        {"stdin", GW_JOB_STDIN},
        {"tty", GW_JOB_PTY},
        {"keep-children", GW_JOB_KEEP_CHILDREN},
        {"record", GW_JOB_RECORD},
        {"detach", GW_JOB_DETACH},
        {"restart", GW_JOB_RESTART},
        {"changes", GW_JOB_CHANGES},
        {"login", GW_JOB_PROFILE},
    };
    uint32_t flags = 0;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        flags |= cli_has(cli, table[i].option) ? table[i].flag : 0;
    return flags;
}

/* A terminal's TERM comes first, so that --env can replace it. */
static bool collect_environment(char *const *given, bool has_terminal, struct buf *term,
                                struct buf *list)
{
    const char *ours = getenv("TERM");
    if (has_terminal && buf_printf(term, "TERM=%s", ours && *ours ? ours : "xterm"))
        buf_add(list, &term->data, sizeof term->data);
    do
        buf_add(list, given, sizeof *given);
    while (*given++);
    return !term->failed && !list->failed;
}

static int report_detached(struct cli *cli, gw_job *job)
{
    const gw_job_info *info = gw_job_describe(job);
    int status = 0;
    if (info->result && info->result->reason == GW_JOB_NOT_STARTED) {
        result_remark(info->id, info->result);
        status = info->result->status;
    } else {
        if (!cli_has(cli, "json"))
            printf("%s\n", gw_job_id(job));
        else
            status = print_json_text(info->json);
        if (!cli_has(cli, "when-full") && isatty(STDERR_FILENO))
            cli_say(
                "the job blocks if unread output fills its quota; --when-full drop avoids that");
        cli_say_deadline(cli);
    }
    gw_job_close(job);
    return status;
}

/* A file or a pipe starts over when a command is repeated, but a person does not. */
static unsigned relay_flags(const struct cli *cli, const gw_job_options *options)
{
    bool has_stdin = options->flags & GW_JOB_STDIN;
    return RELAY_OWNER | (has_stdin ? RELAY_STDIN : 0) |
           (has_stdin && options->id && !isatty(STDIN_FILENO) ? RELAY_REPEAT : 0) |
           (options->flags & GW_JOB_PTY ? RELAY_PTY : 0) | (cli_has(cli, "json") ? RELAY_JSON : 0);
}

static int spawn_and_relay(struct cli *cli, gw_job_options *options)
{
    const char *box = cli->args[0];
    bool is_detached = options->flags & GW_JOB_DETACH;
    gw_client *client = cli_connect(cli, box);
    if (!client)
        return cli_report(cli);
    cli_catch_signals(cli);
    options->flags |= is_detached ? 0 : GW_JOB_ASYNC;
    gw_job *job;
    if (gw_spawn(gw_client_view(client), options, &job, &cli->error))
        return cli_report(cli);
    if (is_detached)
        return report_detached(cli, job);
    return relay_job(cli, client, box, job, relay_flags(cli, options));
}

static int run_job(struct cli *cli, gw_job_options *options)
{
    if (!relay_options_are_valid(cli))
        return EXIT_GANGWAY;
    char **given = cli_env(cli);
    if (!given)
        return cli_report(cli);
    options->size = sizeof *options;
    options->flags |= job_flags(cli);
    options->id = cli_text(cli, "id");
    options->cwd = cli_text(cli, "cwd");
    options->user = cli_text(cli, "user");
    options->timeout_ms = cli_number(cli, "timeout", 0);
    options->grace_ms = cli_has(cli, "grace") ? max_u64(cli_number(cli, "grace", 0), 1) : 0;
    if (options->flags & GW_JOB_PTY)
        terminal_size(&options->rows, &options->cols);

    struct buf term = {0}, env = {0};
    bool has_env = collect_environment(given, options->flags & GW_JOB_PTY, &term, &env);
    options->env = (const void *)env.data;
    int status = has_env ? spawn_and_relay(cli, options) : cli_fail("out of memory");
    buf_free(&env);
    buf_free(&term);
    cli_env_free(given);
    return status;
}

int exec_command(struct cli *cli)
{
    gw_job_options options = {.shell = cli_text(cli, "command"),
                              .argv = cli->arg_count > 1 ? cli->args + 1 : NULL};
    if (!options.shell == !options.argv)
        return cli_fail("exec needs either -c SHELL-STRING or -- PROGRAM [ARG]..., and not both");
    if (cli_has(cli, "restart") && (!cli_has(cli, "detach") || cli_has(cli, "stdin")))
        return cli_fail("--restart needs --detach, and cannot go with -i: a second run could not "
                        "have the same input");
    const char *when_full = cli_has(cli, "when-full") ? cli_text(cli, "when-full") : "block";
    if (strcmp(when_full, "drop") == 0)
        options.flags |= GW_JOB_DROP_WHEN_FULL;
    else if (strcmp(when_full, "block") != 0)
        return cli_fail("--when-full takes block or drop, not \"%s\"", when_full);
    if (options.flags & GW_JOB_DROP_WHEN_FULL && !cli_has(cli, "detach") && !cli_has(cli, "record"))
        return cli_fail("--when-full drop needs --detach or --record");
    return run_job(cli, &options);
}

int shell_command(struct cli *cli)
{
    gw_job_options options = {
        .shell = "for s in \"$SHELL\" /bin/bash /bin/sh; do [ -x \"$s\" ] && exec \"$s\" -l; done",
        .flags = GW_JOB_STDIN | (isatty(STDIN_FILENO) ? GW_JOB_PTY : 0),
    };
    return run_job(cli, &options);
}
