/* `gangway run`: one task, in a sandbox that is made for it and destroyed after it. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/agent.h"
#include "host/cli/debug.h"
#include "host/cli/files.h"
#include "host/cli/jobs.h"
#include "host/cli/sandbox.h"

struct task {
    struct cli *cli;
    struct agent_plan plan;
    gw_sandbox *sandbox;
    char name[80];
    struct standby *standby; /* on E2B */
    gw_client *client;
    gw_project *project; /* with --push */
    struct buf cwd;      /* of the agent and the check */
    bool must_keep;
};

static const struct option_spec run_options[] = {
    {"push", 0, OPTION_TEXT, "DIR", "send this folder, less what .gitignore names, and work in it"},
    {"check", 0, OPTION_TEXT, "CMD", "run this after the agent; if it fails, exit 2"},
    {"patch", 0, OPTION_TEXT, "FILE", "write the changes since the push as a patch"},
    {"pull", 0, OPTION_FLAG, NULL, "bring the changed files back into the pushed folder"},
    {"cwd", 0, OPTION_TEXT, "DIR", "where the agent and the check run, relative to the push"},
    {"save", 0, OPTION_TEXT, "FILE", "write a recording of the run, also if it fails"},
    {"keep", 0, OPTION_FLAG, NULL, "leave the sandbox there afterwards"},
    {0},
};

/* ---- Before there is a sandbox to pay for ---- */

static bool can_be_written(const char *path)
{
    if (strcmp(path, "-") == 0 || access(path, W_OK) == 0)
        return true;
    const char *slash = strrchr(path, '/');
    struct buf folder = {0};
    buf_printf(&folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    bool can = access(path, F_OK) < 0 && access(buf_text(&folder), W_OK) == 0;
    buf_free(&folder);
    return can;
}

static int check_save(struct cli *cli)
{
    const char *path = cli_text(cli, "save");
    struct stat file;
    if (!path)
        return cli_has(cli, "mask") ? cli_fail("--mask is for a recording, so it needs --save FILE")
                                    : 0;
    if (cli_has(cli, "detach"))
        return cli_fail("--detach returns before there is a run to save; leave out --save, and use "
                        "`gangway save` later");
    if (strcmp(path, "-") == 0 || !can_be_written(path) ||
        (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
        return cli_fail("%s cannot be written; give --save a file in a folder that exists", path);
    char **secrets = cli_secrets(cli);
    int status = secrets ? 0 : cli_report(cli);
    cli_secrets_free(secrets);
    return status;
}

static int check_options(struct cli *cli)
{
    bool fetches = cli_has(cli, "patch") || cli_has(cli, "pull");
    if (fetches && !cli_has(cli, "push"))
        return cli_fail(
            "--patch and --pull give the changes since a push, so they need --push DIR");
    if (cli_has(cli, "detach") && (fetches || cli_has(cli, "check")))
        return cli_fail("--detach returns before there is a result; leave out --check, --patch and "
                        "--pull, and use `gangway diff` or `gangway pull` later");
    if (cli_has(cli, "push") && access(cli_text(cli, "push"), R_OK | X_OK) < 0)
        return cli_fail("--push needs a folder that can be read, and %s is not one",
                        cli_text(cli, "push"));
    if (cli_has(cli, "patch") && !can_be_written(cli_text(cli, "patch")))
        return cli_fail("%s cannot be written; give --patch a file in a folder that exists",
                        cli_text(cli, "patch"));
    return check_save(cli);
}

/* ---- The steps ---- */

static bool create(struct task *task)
{
    struct cli *cli = task->cli;
    unsigned flags = CREATE_TEMPORARY | CREATE_QUEUED | CREATE_WITHOUT_NETWORK;
    task->must_keep = cli_has(cli, "keep");
    if (task->must_keep || cli_has(cli, "detach"))
        flags |= CREATE_TO_KEEP;
    if (cli_has(cli, "push"))
        flags |= CREATE_WITHOUT_SETUP;
    if (!(task->sandbox = cli_create_sandbox(cli, NULL, flags)))
        return false;
    const gw_sandbox_info *info = gw_sandbox_describe(task->sandbox);
    (void)snprintf(task->name, sizeof task->name, "%s", info->name);
    if (info->kind == GW_SANDBOX_E2B) {
        task->plan.options.flags |= GW_AGENT_ISOLATED;
        if (!(task->standby = standby_start(cli)))
            return false;
    }
    return gw_sandbox_client(task->sandbox, &task->client, &cli->error) == GW_OK;
}

static bool push(struct task *task)
{
    struct cli *cli = task->cli;
    if (!cli_has(cli, "push"))
        return true;
    task->project = cli_push(cli, gw_client_view(task->client), cli_text(cli, "push"));
    return task->project &&
           (!cli_has(cli, "patch") || !gw_project_can_diff(task->project, &cli->error));
}

/* Its output goes to stderr, which leaves stdout to the answer. Returns its exit code. */
static int run_step(struct task *task, const char *what, const char *command, const char *cwd,
                    uint32_t flags)
{
    /* Setup commands get bash at creation too, where there is one. */
    const char *argv[] = {"/bin/sh", "-c", "exec \"$(command -v bash || echo sh)\" -c \"$0\"",
                          command, NULL};
    gw_job_options options = {
        .size = sizeof options, .argv = argv, .cwd = cwd, .flags = flags | GW_JOB_RECORD};
    gw_job *job;
    cli_say("%s: %s", what, command);
    if (gw_spawn(gw_client_view(task->client), &options, &job, &task->cli->error))
        return cli_report(task->cli);
    return relay_job(task->cli, task->client, task->name, job, RELAY_OWNER | RELAY_STEP);
}

static int signalled_status(void)
{
    return cli_pending_signal() ? EXIT_SIGNALED + cli_pending_signal() : 0;
}

/* Without a push, the setup commands ran as the sandbox was created. */
static int set_up(struct task *task)
{
    for (const char *const *command = cli_list(task->cli, "setup"); task->project && *command;
         command++) {
        int status = run_step(task, "setup", *command, gw_project_directory(task->project),
                              GW_JOB_KEEP_CHILDREN);
        if (signalled_status())
            return signalled_status();
        if (status)
            return cli_fail("the setup command `%s` failed with code %d", *command, status);
    }
    return 0;
}

static bool choose_directory(struct task *task)
{
    const char *given = cli_text(task->cli, "cwd");
    if (task->project && !(given && given[0] == '/'))
        buf_printf(&task->cwd, "%s%s", gw_project_directory(task->project), given ? "/" : "");
    if (given)
        buf_add_text(&task->cwd, given);
    task->plan.options.cwd = task->cwd.data;
    return !task->cwd.failed;
}

static int prepare(struct task *task)
{
    struct cli *cli = task->cli;
    if (!agent_plan_read(cli, cli->args[0], &task->plan) ||
        gw_agent_check(&task->plan.options, &cli->error) || !create(task) || !push(task))
        return cli_report(cli);
    int status = choose_directory(task) ? set_up(task) : cli_fail("out of memory");
    if (!status && (gw_agent_install(task->client, &task->plan.options, &cli->error) ||
                    cli_apply_network(cli)))
        return cli_report(cli);
    if (!status)
        cli_warn_if_cut_off(cli, cli_has(cli, "agent") ? cli_text(cli, "agent") : "claude");
    return status;
}

static int check(struct task *task)
{
    const char *command = cli_text(task->cli, "check");
    task->cli->error.code = GW_OK;
    int status = command ? run_step(task, "check", command, task->cwd.data, 0) : 0;
    if (signalled_status() || !status)
        return signalled_status();
    if (status == EXIT_GANGWAY && task->cli->error.code > GW_END)
        return status; /* the failure is ours, and says nothing of the agent's work */
    cli_say("the check `%s` failed with code %d", command, status);
    return EXIT_CHECK_FAILED;
}

static int fetch(struct task *task)
{
    struct cli *cli = task->cli;
    if ((!cli_has(cli, "patch") || cli_save_patch(cli, task->project, cli_text(cli, "patch"))) &&
        (!cli_has(cli, "pull") || cli_pull(cli, task->project, cli_text(cli, "push"))))
        return 0;
    int status = cli_report(cli);
    task->must_keep = true;
    cli_say("the result is still in the sandbox: `gangway diff %s` prints it, and `gangway pull %s "
            "%s` brings it back",
            task->name, task->name, cli_text(cli, "push"));
    return status;
}

/* A turn that failed or reached a cap may still have done work that is worth having. */
static int work(struct task *task)
{
    int status = agent_run_once(task->cli, task->client, task->name, &task->plan);
    if (status == EXIT_APPROVAL_PENDING || (status == 0 && cli_has(task->cli, "detach"))) {
        task->must_keep = true;
        return status;
    }
    if (status == 0)
        status = check(task);
    int fetch_status = status > EXIT_SIGNALED ? 0 : fetch(task);
    return fetch_status ? fetch_status : status;
}

/* A failure, or an interrupt, is when a recording is wanted most. A second signal cuts it short. */
static int save(struct task *task, int status)
{
    struct cli *cli = task->cli;
    if (!cli_has(cli, "save") || !task->client)
        return status;
    cli_take_signal(cli);
    int save_status = cli_save(cli, task->client, NULL, cli_text(cli, "save"));
    gw_code why = cli->error.code;
    if (save_status == EXIT_GANGWAY && why != GW_ERR_GONE && (why != GW_ERR_NOT_FOUND || !status)) {
        task->must_keep = true;
        cli_say("the run is still in the sandbox: `gangway save %s FILE` writes it", task->name);
    }
    return status ? status : save_status;
}

static void keep(struct task *task)
{
    cli_take_signal(task->cli);
    if (gw_sandbox_keep(task->sandbox, &task->cli->error))
        cli_report(task->cli);
    cli_say("sandbox %s is kept; `gangway destroy %s` ends it", task->name, task->name);
    cli_say_deadline(task->cli);
}

static int run(struct cli *cli)
{
    struct task task = {.cli = cli};
    int status = check_options(cli);
    if (!status && !(status = prepare(&task)))
        status = work(&task);
    status = save(&task, status);
    gw_project_close(task.project);
    /* Whoever paused it, by hand or with --on-expiry, meant to save the work. */
    task.must_keep |= status != 0 && cli->error.code == GW_ERR_PAUSED;
    standby_stop(task.standby, task.must_keep);
    if (task.sandbox && task.must_keep)
        keep(&task);
    buf_free(&task.cwd);
    agent_plan_free(&task.plan);
    return status;
}

const struct command run_commands[] = {
    {
        .name = "run",
        .usage = "PROMPT",
        .summary = "Have an agent do one task in a new sandbox",
        .details =
            "In order: create, push, setup, install the CLI, network policy, agent, check, "
            "patch and\n"
            "pull, save, destroy. The answer goes to stdout, and progress to stderr. Exits 0 if "
            "the turn\n"
            "succeeded; 1 if it failed; 2 if the check failed; 3 at a cap; 4 if an approval "
            "is left\n"
            "pending; and 125 if Gangway itself failed.",
        .examples = "gangway run \"Write fizzbuzz.js and run it with node. Show me the output.\"\n"
                    "gangway run --push . --setup 'npm ci' --check 'npm test' --patch fix.patch "
                    "\"fix the failing test\"",
        .min_args = 1,
        .max_args = 1,
        .options = {run_options, agent_options, create_options, env_options, mask_options,
                    json_option},
        .run = run,
    },
    {0},
};
