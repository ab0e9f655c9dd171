/* The commands that act on a job which exists, and the table of all job commands. */
#include "host/cli/jobs/jobs.h"

#include <string.h>

#include "host/cli/agent/agent.h"
#include "host/cli/box/box.h"
#include "host/cli/relay/relay.h"
#include "host/cli/relay/view.h"

static const struct option_spec from_option[] = {
    {"from", 0, OPTION_NUMBER, "OFFSET",
     "start at this record of the journal, as --json numbers them"},
    {0},
};

static const struct option_spec logs_options[] = {
    {"follow", 'f', OPTION_FLAG, NULL, "go on until the job ends"},
    {0},
};

static const struct option_spec kill_options[] = {
    {"signal", 's', OPTION_TEXT, "S", "only send this signal, to the job's process group"},
    {"grace", 0, OPTION_DURATION, "D", "time between TERM and KILL (default: the job's)"},
    {"remove", 0, OPTION_FLAG, NULL, "then forget the job and its journal"},
    {0},
};

/* A name that is no job's may be a session's. */
static bool names_session(struct cli *cli, gw_client *client)
{
    return cli->error.code == GW_ERR_NOT_FOUND && is_session(client, cli->args[1]);
}

static gw_code join(struct cli *cli, gw_client *client, uint64_t flags, gw_job **job)
{
    gw_attach_options options = {
        .size = sizeof options,
        .from = cli_number(cli, "from", 0),
        .flags = flags | (cli_has(cli, "from") ? GW_ATTACH_FROM : 0),
    };
    return gw_attach(client, cli->args[1], &options, job, &cli->error);
}

static unsigned json_flag(const struct cli *cli)
{
    return cli_has(cli, "json") ? RELAY_JSON : 0;
}

static int attach(struct cli *cli)
{
    if (!relay_options_are_valid(cli))
        return EXIT_GANGWAY;
    gw_job *job;
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client || join(cli, client, 0, &job))
        return client && names_session(cli, client) ? session_attach(cli, client, cli->args[1])
                                                    : cli_report(cli);

    const gw_job_info *info = gw_job_describe(job);
    unsigned flags = json_flag(cli);
    if (info->flags & GW_JOB_STDIN && !cli_has(cli, "no-stdin"))
        flags |= RELAY_STDIN;
    if (info->flags & GW_JOB_PTY && !info->result)
        flags |= RELAY_PTY | RELAY_REDRAW;
    return relay_job(cli, client, cli->args[0], job, flags);
}

static int logs(struct cli *cli)
{
    bool follows = cli_has(cli, "follow");
    gw_job *job;
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client || join(cli, client, GW_ATTACH_OBSERVE | (follows ? 0 : GW_ATTACH_NO_FOLLOW), &job))
        return client && names_session(cli, client)
                   ? session_logs(cli, client, cli->args[1], follows)
                   : cli_report(cli);
    return relay_job(cli, client, cli->args[0], job, RELAY_OBSERVER | json_flag(cli));
}

static int wait_for_job(struct cli *cli)
{
    gw_job_list *list;
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client || gw_job_wait(client, cli->args[1], &list, &cli->error))
        return client && names_session(cli, client) ? session_wait(cli, client, cli->args[1])
                                                    : cli_report(cli);

    const gw_job_info *job = list->jobs[0];
    int status = 0;
    if (!cli_has(cli, "json"))
        result_remark(job->id, job->result);
    else
        status = print_json_text(job->json);
    status = status ? status : job->result->status;
    gw_job_list_free(list);
    return status;
}

static gw_code end_job(struct cli *cli, gw_view *view)
{
    const char *id = cli->args[1];
    if (cli_has(cli, "signal"))
        return gw_job_signal(view, id, cli_text(cli, "signal"), &cli->error);
    uint64_t grace = cli_has(cli, "grace") ? max_u64(cli_number(cli, "grace", 0), 1) : 0;
    gw_code code = gw_job_stop(view, id, grace, &cli->error);
    return !code && cli_has(cli, "remove") ? gw_job_remove(view, id, &cli->error) : code;
}

static int kill_job(struct cli *cli)
{
    if (cli_has(cli, "signal") && (cli_has(cli, "grace") || cli_has(cli, "remove")))
        return cli_fail("--signal only sends a signal, so it cannot go with --grace or --remove");
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (client && !end_job(cli, gw_client_view(client)))
        return 0;
    return client && names_session(cli, client)
               ? session_kill(cli, client, cli->args[1], cli_text(cli, "signal"))
               : cli_report(cli);
}

static int print_as_json(const gw_job_list *list)
{
    struct buf json = {0};
    json_open_array(&json, NULL);
    for (size_t i = 0; i < list->count; i++)
        json_put_source(&json, NULL, list->jobs[i]->json, strlen(list->jobs[i]->json));
    json_close_array(&json);
    return print_json_and_free(&json);
}

static int list_jobs(struct cli *cli)
{
    const char *id = cli->args[1];
    gw_job_list *list;
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client || gw_jobs(client, id, &list, &cli->error))
        return cli_report(cli);
    int status = 0;
    if (cli_has(cli, "json"))
        status = id ? print_json_text(list->jobs[0]->json) : print_as_json(list);
    else if (id)
        print_job_details(list->jobs[0]);
    else
        print_job_table(list);
    gw_job_list_free(list);
    return status;
}

static const struct option_spec attach_options[] = {
    {"no-stdin", 0, OPTION_FLAG, NULL, "leave the job's stdin as it is"},
    {0},
};

const struct command job_commands[] = {
    {
        .name = "exec",
        .usage = "BOX (-c SHELL-STRING | -- PROGRAM [ARG]...)",
        .summary = "Run a command in a sandbox",
        .details =
            "Exits with the job's code; 128+N after signal N; 124 after --timeout; 126 or "
            "127 if the\n"
            "program cannot be run or found; and 125 if Gangway itself failed.\n"
            "Ctrl-C goes to the job, and a second one gives up. Repeated with the same --id,\n"
            "it joins the job, and skips as much of a file or a pipe on stdin as the job has had.",
        .examples = "gangway exec box -- uname -a\n"
                    "gangway exec box -i -c 'wc -l' < notes.txt\n"
                    "gangway exec box --detach --restart --id web -- npm start",
        .min_args = 1,
        .max_args = ARGS_ANY,
        .options = {exec_options, process_options, env_options, relay_options, json_option},
        .run = exec_command,
    },
    {
        .name = "shell",
        .usage = "BOX",
        .summary = "Open a login shell in a sandbox",
        .details = "Ctrl-] leaves the shell running, and `gangway attach` comes back to it.",
        .examples = "gangway shell box --id work",
        .min_args = 1,
        .max_args = 1,
        .options = {process_options, env_options, relay_options},
        .run = shell_command,
    },
    {
        .name = "jobs",
        .usage = "BOX [JOB]",
        .summary = "List a sandbox's jobs, or show one with its processes",
        .examples = "gangway jobs box\ngangway jobs box web --json",
        .min_args = 1,
        .max_args = 2,
        .options = {settings_option, json_option},
        .run = list_jobs,
    },
    {
        .name = "attach",
        .usage = "BOX JOB",
        .summary = "Take over a job's output and stdin",
        .details = "Output continues where the last reader stopped. Whoever was attached before is "
                   "detached.\n"
                   "The exit code is that of `exec`. JOB may also be an agent's session.",
        .examples = "gangway attach box work\ngangway attach box build --from 4096",
        .min_args = 2,
        .max_args = 2,
        .options = {from_option, attach_options, relay_options, settings_option, json_option},
        .run = attach,
    },
    {
        .name = "logs",
        .usage = "BOX JOB",
        .summary = "Print a job's output, without disturbing it",
        .details = "JOB may also be an agent's session.",
        .examples = "gangway logs box web -f\ngangway logs box web --json",
        .min_args = 2,
        .max_args = 2,
        .options = {logs_options, from_option, settings_option, json_option},
        .run = logs,
    },
    {
        .name = "wait",
        .usage = "BOX JOB",
        .summary = "Wait for a job to end, and exit with its code",
        .details = "JOB may also be an agent's session: then it waits for the turn to end.",
        .examples = "gangway wait box build",
        .min_args = 2,
        .max_args = 2,
        .options = {settings_option, json_option},
        .run = wait_for_job,
    },
    {
        .name = "kill",
        .usage = "BOX JOB",
        .summary = "Stop a job and all that it started, or send it a signal",
        .details = "Without --signal: TERM to every process, KILL after the grace, and return once "
                   "all are gone.",
        .examples = "gangway kill box web\ngangway kill box web --signal HUP",
        .min_args = 2,
        .max_args = 2,
        .options = {kill_options, settings_option},
        .run = kill_job,
    },
    {0},
};
