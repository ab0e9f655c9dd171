/* `gangway run`: from its options to a gw_task. */
#include "host/cli/run/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/box/box.h"
#include "host/cli/debug/debug.h"
#include "host/cli/sandbox/sandbox.h"

static const struct option_spec run_options[] = {
    HEADING("Project"),
    {"push", 0, OPTION_TEXT, "DIR|URL",
     "the project: a folder (without what git ignores), or a git URL[#REF]"},
    {"exclude", 0, OPTION_LIST, "PATTERN", "do not push what matches, as in .gitignore"},
    {"include", 0, OPTION_LIST, "PATTERN", "push what matches, even if git ignores it"},
    {"cwd", 0, OPTION_TEXT, "DIR",
     "the folder of the project in which the agent and the check run"},
    HEADING("Check"),
    {"check", 0, OPTION_TEXT, "CMD", "run this after the agent; if it fails, exit 2"},
    {"retries", 0, OPTION_NUMBER, "N", "give a failed check's output to the agent, up to N times"},
    {"step-timeout", 0, OPTION_DURATION, "D", "stop a setup command or the check after this long"},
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
    run_options, agent_options, create_options, env_options, mask_options, json_option

static bool is_stdio(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool check_options(struct cli *cli)
{
    const char *shaping = cli_has(cli, "in") ? option_for_new_sandbox(cli) : NULL;
    if (shaping)
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--%s is for a new sandbox, so it cannot go with --in", shaping);
    if (cli_has(cli, "in") && is_bridge_url(cli_text(cli, "in")))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--in takes a sandbox's name; `gangway link` gives one to a bridge's URL");
    if (cli_has(cli, "mask") && !cli_has(cli, "save"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--mask is for a recording, so it needs --save FILE");
    if (is_stdio(cli_text(cli, "save")))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "a recording cannot go to stdout; give --save a file");
    return cli_number(cli, "step-timeout", 1) ||
           set_error(&cli->error, GW_ERR_INVALID, "--step-timeout must be more than 0");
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

static gw_task_options read_steps(const struct cli_run *run)
{
    const struct cli *cli = run->cli;
    return (gw_task_options){
        .size = sizeof(gw_task_options),
        .name = cli_text(cli, "name"),
        .in = cli_text(cli, "in"),
        .push = cli_text(cli, "push"),
        .exclude = cli_list(cli, "exclude"),
        .include = cli_list(cli, "include"),
        .setup = cli_list(cli, "setup"),
        .cwd = cli_text(cli, "cwd"),
        .check = cli_text(cli, "check"),
        .retries = cli_number(cli, "retries", 0),
        .step_timeout_ms = cli_number(cli, "step-timeout", 0),
        .patch = cli_text(cli, "patch"),
        .branch = cli_text(cli, "branch"),
        .save = cli_text(cli, "save"),
        .flags = (cli_has(cli, "pull") ? GW_TASK_PULL : 0) |
                 (cli_has(cli, "with-setup") ? GW_TASK_WITH_SETUP : 0) |
                 (cli_has(cli, "keep") ? GW_TASK_KEEP : 0) |
                 (cli_has(cli, "redo") ? GW_TASK_REDO : 0) |
                 (run->input != INPUT_NONE ? GW_TASK_ATTENDED : 0),
    };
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

static bool start(struct cli_run *run, struct agent_plan *agent, struct sandbox_plan *sandbox)
{
    struct cli *cli = run->cli;
    char **secrets = cli_secrets(cli);
    if (!secrets)
        return false;
    const gw_provider_options provider = box_provider_options(cli);
    const gw_loop_options loop = {.size = sizeof loop, .log_level = cli_log_level(cli)};
    gw_task_options options = read_steps(run);
    options.prompt = agent->prompt;
    options.images = agent->images;
    options.private_files = agent->private_files;
    options.secrets = (const char *const *)secrets;
    options.sandbox = &sandbox->options;
    options.agent = &agent->options;
    options.provider = &provider;
    options.loop = &loop;
    sandbox->options.setup = NULL;
    if (settings_files_apply(cli, &run->files, run->input == INPUT_ANSWERS, &options,
                             &sandbox->options, &agent->options))
        launch(run, &options);
    cli_secrets_free(secrets);
    return run->task != NULL;
}

static int run_command(struct cli *cli)
{
    struct agent_plan agent = {0};
    struct sandbox_plan sandbox = {0};
    struct cli_run run = {.cli = cli};
    bool has_settings = settings_files_read(cli, &run.files);
    run.view = agent_view_of(cli);
    run.input = input_kind_of(cli);
    if (has_settings)
        say_settings(run.files.project);
    bool is_started =
        has_settings && check_options(cli) && agent_plan_read(cli, cli->args[0], &agent) &&
        sandbox_plan_read(cli, &sandbox) && cli_provider(cli) && start(&run, &agent, &sandbox);
    agent_plan_free(&agent);
    sandbox_plan_free(&sandbox);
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
