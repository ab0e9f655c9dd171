#include "host/cli/run/request.h"

#include "host/cli/debug/debug.h"
#include "host/cli/run/settings.h"

const struct option_spec project_options[] = {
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
    {0},
};

static bool check_options(struct cli *cli)
{
    const char *shaping = cli_has(cli, "in") ? option_for_new_sandbox(cli) : NULL;
    if (shaping)
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--%s is for a new sandbox, so it cannot go with --in", shaping);
    for (const char *const *box = cli_list(cli, "in"); *box; box++)
        if (is_bridge_url(*box))
            return set_error(
                &cli->error, GW_ERR_INVALID,
                "--in takes a sandbox's name; `gangway link` gives one to a bridge's URL");
    return cli_number(cli, "step-timeout", 1) ||
           set_error(&cli->error, GW_ERR_INVALID, "--step-timeout must be more than 0");
}

static gw_task_options read_steps(const struct cli *cli)
{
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
                 (cli_has(cli, "redo") ? GW_TASK_REDO : 0),
    };
}

bool task_request_read(struct cli *cli, const char *prompt, struct task_request *request)
{
    gw_task_options *options = &request->options;
    if (!check_options(cli) || !agent_plan_read(cli, prompt, &request->agent) ||
        !sandbox_plan_read(cli, &request->sandbox) || !cli_provider(cli) ||
        !(request->secrets = cli_secrets(cli)))
        return false;
    request->provider = box_provider_options(cli);
    request->loop =
        (gw_loop_options){.size = sizeof request->loop, .log_level = cli_log_level(cli)};
    request->sandbox.options.setup = NULL;
    *options = read_steps(cli);
    options->prompt = request->agent.prompt;
    options->images = request->agent.images;
    options->private_files = request->agent.private_files;
    options->secrets = (const char *const *)request->secrets;
    options->sandbox = &request->sandbox.options;
    options->agent = &request->agent.options;
    options->provider = &request->provider;
    options->loop = &request->loop;
    return true;
}

void task_request_free(struct task_request *request)
{
    agent_plan_free(&request->agent);
    sandbox_plan_free(&request->sandbox);
    if (request->secrets)
        cli_secrets_free(request->secrets);
}
