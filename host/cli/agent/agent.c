/* `gangway agent`, and the table of it and its kin. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/agent/acp.h"
#include "host/cli/agent/drive.h"
#include "host/cli/agent/session.h"
#include "host/cli/base/terminal.h"
#include "host/cli/box/box.h"
#include "host/cli/files/sync_options.h"
#include "host/cli/relay/relay.h"

static const struct option_spec own_options[] = {
    {"cwd", 0, OPTION_TEXT, "DIR", "where the agent works"},
    {"compact", 0, OPTION_FLAG, NULL, "have the agent summarize its history; PROMPT may say how"},
    {"since", 0, OPTION_TEXT, "now|unread|turn|start",
     "show the session's events from this point on"},
    {"tui", 0, OPTION_FLAG, NULL, "run the CLI's own interface, or rejoin it"},
    {0},
};

static const struct option_spec approve_options[] = {
    {"reason", 0, OPTION_TEXT, "TEXT", "what the agent is told of a denial"},
    {0},
};

static bool read_since(struct cli *cli, gw_since *since)
{
    static const char *const names[] = {"now", "unread", "turn", "start"};
    const char *given = cli_text(cli, "since");
    for (size_t i = 0; given && i < COUNT_OF(names); i++) {
        if (strcmp(given, names[i]) == 0) {
            *since = (gw_since)i;
            return true;
        }
    }
    return !given || set_error(&cli->error, GW_ERR_INVALID,
                               "--since takes now, unread, turn or start, not '%s'", given);
}

/* False with cli->error set, if a signal came. */
static bool say_if_outside_project(struct cli *cli, gw_client *client)
{
    gw_view *view = gw_client_view(client);
    gw_project *project;
    if (cli_has(cli, "cwd"))
        return true;
    gw_code code = gw_project_open(view, NULL, &project, &cli->error);
    if (code != GW_OK)
        return code != GW_ERR_CANCELLED;
    const char *here = gw_view_directory(view), *there = gw_project_directory(project);
    size_t len = strlen(here);
    if (strcmp(here, there) != 0)
        cli_say("this session works in %s, outside the project that was pushed; for that, give "
                "--cwd %s",
                here,
                strncmp(there, here, len) == 0 && there[len] == '/' ? there + len + 1 : there);
    gw_project_close(project);
    return true;
}

static int converse(struct drive *drive)
{
    drive->input = INPUT_CONVERSATION;
    if (gw_agent_start(drive->agent, GW_FOREVER, &drive->cli->error) != GW_OK)
        return cli_report(drive->cli);
    cli_say("session %s: Ctrl-C interrupts a turn, /compact summarizes, Ctrl-D leaves",
            gw_agent_describe(drive->agent)->session);
    int code = drive_follow(drive);
    if (drive->turns) {
        fprintf(stderr, "gangway: %" PRIu64 " turn%s: ", drive->turns,
                drive->turns == 1 ? "" : "s");
        print_usage(stderr, &drive->total);
        fputc('\n', stderr);
    }
    return code;
}

static int run_tui(struct cli *cli, gw_client *client, gw_agent_options options)
{
    uint16_t rows = 0, cols = 0;
    gw_job *job;
    char *ledger;
    if (!say_if_outside_project(cli, client) || !find_ledger(cli, cli->args[0], &ledger))
        return cli_report(cli);
    options.ledger = ledger;
    terminal_size(&rows, &cols);
    gw_code code = gw_agent_tui(client, &options, rows, cols, &job, &cli->error);
    free(ledger);
    if (code != GW_OK)
        return cli_report(cli);
    return relay_job(cli, client, cli->args[0], job, RELAY_STDIN | RELAY_PTY | RELAY_REDRAW);
}

static int drive_session(struct cli *cli, gw_client *client, struct agent_plan *plan)
{
    bool compact = cli_has(cli, "compact"), json = cli_has(cli, "json");
    bool has_task = plan->prompt || compact;
    bool open_ended =
        !has_task &&
        (json || (isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !cli_has(cli, "no-stdin")));
    gw_agent_options *options = &plan->options;
    options->since = has_task ? GW_SINCE_NOW : open_ended ? GW_SINCE_UNREAD : GW_SINCE_TURN;
    if (compact || (!has_task && !open_ended))
        options->flags |= GW_AGENT_EXISTING;

    struct drive drive;
    if (!read_since(cli, &options->since))
        return cli_report(cli);
    if (!drive_open(&drive, cli, client, cli->args[0], options)) {
        if (cli->error.code == GW_ERR_NOT_FOUND && !has_task)
            return cli_fail("%s: give a PROMPT, or - to read one from stdin", cli->error.message);
        return cli_report(cli);
    }
    drive.open_ended = open_ended;
    bool is_new = !*gw_agent_describe(drive.agent)->job;
    int code = is_new && !say_if_outside_project(cli, client) ? cli_report(cli)
               : has_task                                     ? drive_prompt(&drive, plan, compact)
               : open_ended && !json                          ? converse(&drive)
                                                              : drive_follow(&drive);
    drive_close(&drive);
    return code;
}

static bool check_modes(struct cli *cli, const struct agent_plan *plan)
{
    bool has_task = plan->prompt || cli_has(cli, "compact"), detach = cli_has(cli, "detach");
    if (cli_has(cli, "tui") && (has_task || detach || cli_has(cli, "json")))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--tui goes with no prompt, --compact, --detach or --json");
    if (cli_has(cli, "tui") && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        return set_error(&cli->error, GW_ERR_INVALID, "--tui needs a terminal");
    if (plan->images && (!plan->prompt || cli_has(cli, "compact")))
        return set_error(&cli->error, GW_ERR_INVALID, "--image needs a prompt, and no --compact");
    return has_task || !detach || set_error(&cli->error, GW_ERR_INVALID, "--detach needs a prompt");
}

static int agent_command(struct cli *cli)
{
    if (!relay_options_are_valid(cli))
        return EXIT_GANGWAY;
    struct agent_plan plan;
    gw_client *client = NULL;
    if (agent_plan_read(cli, cli->args[1], &plan) && check_modes(cli, &plan))
        client = cli_connect(cli, cli->args[0]);
    if (!client) {
        agent_plan_free(&plan);
        return cli_report(cli);
    }
    plan.options.flags |= flags_of_sandbox(cli);
    cli_warn_if_cut_off(cli, cli_text(cli, "agent"));
    plan.options.cwd = cli_text(cli, "cwd");
    plan.options.env = (const char *const *)plan.given_env;

    cli_catch_signals(cli);
    int code = cli_has(cli, "tui") ? run_tui(cli, client, plan.options)
                                   : drive_session(cli, client, &plan);
    agent_plan_free(&plan);
    return code;
}

const struct command agent_commands[] = {
    {
        .name = "agent",
        .usage = "BOX [PROMPT | -]",
        .summary = "Give a coding agent a task, or talk to it",
        .details = "It continues the session that --session names, or else the only one. A prompt "
                   "that you send\n"
                   "during a turn steers that turn. Without a prompt, it starts a conversation at "
                   "a terminal, or\n"
                   "reads commands from stdin with --json. Otherwise it shows the running turn, or "
                   "the last one.\n"
                   "\n"
                   "The answer goes to stdout, and progress to stderr. It exits with 0 if the turn "
                   "succeeded; 1 if\n"
                   "it failed; 3 at a cap; and 4 if an approval is left pending.",
        .examples = "gangway agent box 'fix the failing test'\n"
                    "gangway agent box --agent codex --timeout 10m - < task.md\n"
                    "gangway agent box --detach 'port it to Rust'\n"
                    "gangway agent box",
        .min_args = 1,
        .max_args = 2,
        .options = {agent_options, own_options, env_options, relay_options, json_option},
        .run = agent_command,
    },
    {
        .name = "approve",
        .usage = "BOX [ID allow|deny]",
        .summary = "List what agents are waiting to have approved, or answer one",
        .examples = "gangway approve box\n"
                    "gangway approve box claude.1:20731 allow\n"
                    "gangway approve box claude.1:20731 deny --reason 'use pnpm'",
        .min_args = 1,
        .max_args = 3,
        .options = {approve_options, settings_option, json_option},
        .run = approve_command,
    },
    {
        .name = "interrupt",
        .usage = "BOX [SESSION]",
        .summary = "Stop an agent's turn and the tool that it is running",
        .examples = "gangway interrupt box",
        .min_args = 1,
        .max_args = 2,
        .options = {settings_option},
        .run = interrupt_command,
    },
    {
        .name = "acp",
        .usage = "BOX",
        .summary = "Be an editor's agent, over ACP on stdin and stdout",
        .details =
            "Name this command in the settings of Zed, a JetBrains IDE or another ACP client.\n"
            "Each of the editor's threads is a session in the sandbox, whose turn goes on\n"
            "when the editor is gone. With --sync the agent works on a copy of the editor's\n"
            "folder; without it, on what is in the sandbox.",
        .examples = "gangway acp box --sync\n"
                    "gangway acp box --agent codex --approve ask --cwd project",
        .min_args = 1,
        .max_args = 1,
        .options = {agent_options, acp_options, sync_options, env_options},
        .lacks = acp_lacks,
        .run = acp_command,
    },
    {0},
};
