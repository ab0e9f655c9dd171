/* `gangway run`: from its options to a gw_task. */
#include "host/cli/run/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/box/box.h"
#include "host/cli/debug/debug.h"
#include "host/cli/run/request.h"

static const struct option_spec run_options[] = {
    HEADING("Result"),
    {"patch", 0, OPTION_TEXT, "FILE", "write the agent's changes as a patch; - is stdout"},
    {"branch", 0, OPTION_TEXT, "NAME",
     "commit the agent's changes to a new branch of the pushed repository"},
    {"pull", 0, OPTION_FLAG, NULL, "write the agent's changes into the pushed folder"},
    {"with-setup", 0, OPTION_FLAG, NULL,
     "add what the setup commands changed to the patch, branch or pull"},
    {"save", 0, OPTION_TEXT, "FILE", "write a recording of the run, also if it fails"},
    HEADING("Task"),
    {"in", 0, OPTION_TEXT, "BOX", "use this existing sandbox, which is not destroyed afterwards"},
    {"keep", 0, OPTION_FLAG, NULL,
     "keep the sandbox afterwards (with --in: keep the task's folder)"},
    {"name", 0, OPTION_TEXT, "NAME",
     "name the task; the same command then continues it after a crash"},
    {"redo", 0, OPTION_FLAG, NULL, "discard the task of that name, and run it from the start"},
    {"no-config", 0, OPTION_FLAG, NULL, "read neither gangway.json nor your own settings file"},
    {0},
};

#define RUN_OPTIONS                                                                                \
    project_options, run_options, agent_options, create_options, env_options, mask_options,        \
        json_option

static bool is_stdio(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool check_options(struct cli *cli)
{
    if (cli_has(cli, "mask") && !cli_has(cli, "save"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--mask is for a recording, so it needs --save FILE");
    return !is_stdio(cli_text(cli, "save")) ||
           set_error(&cli->error, GW_ERR_INVALID,
                     "a recording cannot go to stdout; give --save a file");
}

/* A patch for stdout passes through a file, in which it is safe if stdout fails. */
static bool make_spool(struct cli_run *run)
{
    const char *folder = getenv("TMPDIR");
    if (!buf_printf(&run->spool, "%s/gangway-patch-XXXXXX", folder && *folder ? folder : "/tmp"))
        return set_error(&run->cli->error, GW_ERR_INVALID, "out of memory");
    int fd = mkstemp(run->spool.data);
    if (fd < 0)
        return set_error(&run->cli->error, GW_ERR_INVALID, "cannot make %s: %s", run->spool.data,
                         strerror(errno));
    close(fd);
    return true;
}

static void launch(struct cli_run *run, gw_task_options *options)
{
    if (is_stdio(options->patch) && !make_spool(run))
        return;
    if (run->spool.len)
        options->patch = run->spool.data;
    run->may_patch_again = options->retries > 0;
    cli_catch_signals(run->cli);
    cli_catch_rare_signals(run->cli);
    if (gw_task_start(options, &run->task, &run->cli->error) && run->spool.len)
        (void)unlink(run->spool.data);
}

static bool start(struct cli_run *run, struct task_request *request)
{
    request->options.flags |= run->input != INPUT_NONE ? GW_TASK_ATTENDED : 0;
    if (settings_files_apply(run->cli, &run->files, run->input == INPUT_ANSWERS, &request->options,
                             &request->sandbox.options, &request->agent.options))
        launch(run, &request->options);
    return run->task != NULL;
}

static int run_command(struct cli *cli)
{
    struct task_request request = {0};
    struct cli_run run = {.cli = cli};
    bool has_settings = settings_files_read(cli, &run.files);
    run.view = agent_view_of(cli);
    run.input = input_kind_of(cli);
    if (has_settings)
        say_settings(run.files.project);
    bool is_started = has_settings && check_options(cli) &&
                      task_request_read(cli, cli->args[0], &request) && start(&run, &request);
    task_request_free(&request);
    if (has_settings && !is_started)
        say_settings(run.files.user);
    int status = is_started ? run_follow(&run) : run_show_failure(&run);
    gw_task_close(run.task);
    settings_files_free(&run.files);
    buf_free(&run.spool);
    buf_free(&run.sandbox);
    buf_free(&run.lines.unread);
    buf_free(&run.asking);
    return status;
}

static int report_misuse(struct cli *cli)
{
    return run_show_failure(&(struct cli_run){.cli = cli, .view = agent_view_of(cli)});
}

static int command_clean(struct cli *cli)
{
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client || gw_task_clean(client, cli->args[1], &cli->error))
        return cli_report(cli);
    return print_line("%s", cli->args[1]);
}

const struct command run_commands[] = {
    {
        .name = "run",
        .usage = "PROMPT",
        .summary = "Have an agent do one task in a new sandbox",
        .details =
            "It creates the sandbox, pushes the project, runs the setup commands, installs the "
            "agent's CLI\n"
            "and applies the network policy. The agent then works. Last come the patch, the "
            "branch, the\n"
            "check, the pull and the recording, and the sandbox is destroyed. If the work could "
            "not be\n"
            "fetched, the sandbox is kept. The answer goes to stdout, and progress to stderr.\n"
            "\n"
            "It exits with 0 if the turn succeeded; 1 if it failed; 2 if the check failed; 3 at a "
            "cap; 4 if\n"
            "an approval is left pending; and 125 if Gangway itself failed.\n"
            "Options can also come from a settings file: see `gangway config --help`.",
        .examples = "gangway run \"Write fizzbuzz.js and run it with node. Show me the output.\"\n"
                    "gangway run --push . --setup 'npm ci' --check 'npm test' --patch fix.patch "
                    "\"fix the failing test\"\n"
                    "gangway run --push git@github.com:me/app#main --branch fix \"fix the build\"\n"
                    "gangway run --in box --push . --patch fix.patch \"fix the failing test\"\n"
                    "gangway run --name port --push . --patch port.patch \"port it to Rust\"",
        .min_args = 1,
        .max_args = 1,
        .options = {RUN_OPTIONS},
        .run = run_command,
        .report = report_misuse,
    },
    {
        .name = "config",
        .summary = "Show the settings that run would use here, each with its source",
        .details =
            "The keys of a settings file are the long options of `run`, which this takes too.\n"
            "An option beats the project's gangway.json, which beats your own\n"
            "~/.config/gangway/config.json. A project's file may set only setup, check, retries,\n"
            "step-timeout, instructions, exclude, agent, model, template and cwd.",
        .examples = "gangway config\n"
                    "gangway config --push ../app --trust",
        .options = {config_options, RUN_OPTIONS},
        .borrows_groups = true,
        .run = command_config,
    },
    {
        .name = "clean",
        .usage = "BOX FOLDER",
        .summary = "Remove what a task that was run with --in has left in a sandbox",
        .details = "It ends the task's processes, and removes its folder with the work in it.",
        .examples = "gangway clean box task-0123abcd",
        .min_args = 2,
        .max_args = 2,
        .options = {settings_option},
        .run = command_clean,
    },
    {0},
};
