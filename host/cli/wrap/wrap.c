/* `gangway wrap`: writes a wrapper, or is one. */
#include "host/cli/wrap/wrap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "host/cli/agent/options.h"
#include "host/cli/agent/session.h"
#include "host/cli/box/box.h"
#include "host/cli/files/sync_options.h"

static const struct option_spec wrap_options[] = {
    {"out", 'o', OPTION_TEXT, "FILE", "where to write the wrapper"},
    {"agent-bin", 0, OPTION_TEXT, "PATH", "the CLI in the sandbox, in place of the pinned one"},
    {"cwd", 0, OPTION_TEXT, "DIR", "where it works in the sandbox, unless you give --sync"},
    {"no-changes", 0, OPTION_FLAG, NULL, "do not record the files that a turn changes"},
    HEADING("Credential"),
    {"key-on-host", 0, OPTION_FLAG, NULL, "keep the model's key here, and relay the agent's calls"},
    {"own-login", 0, OPTION_FLAG, NULL, "pass no credential: the CLI is logged in already"},
    {"pass-key", 0, OPTION_FLAG, NULL, "pass the key in again, after either of those"},
    HEADING("The wrapper's own"),
    {"wrapper", 0, OPTION_TEXT, "FILE", "its own path, which a sync never writes to"},
    {"installed", 0, OPTION_TEXT, "PATH", "where the CLI was last found in the sandbox"},
    {"clear", 0, OPTION_TEXT, "RUN", "stop a run whose wrapper was killed, and tidy up after it"},
    {0},
};

static bool find_self(struct cli *cli, char self[PATH_MAX])
{
#ifdef __APPLE__
    char link[PATH_MAX] = "";
    (void)_NSGetExecutablePath(link, &(uint32_t){sizeof link});
#else
    const char *link = "/proc/self/exe";
#endif
    return realpath(link, self) ||
           set_error(&cli->error, GW_ERR_IO, "cannot find this program's path: %s",
                     strerror(errno));
}

static bool check_usage(struct cli *cli)
{
    bool runs = cli->arg_count > ARG_OF_CLI || cli_has(cli, "wrapper");
    if (runs == cli_has(cli, "out"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "give either --out FILE, to write a wrapper, or \"--\" and the CLI's "
                         "arguments, to run it now");
    if (cli_has(cli, "sync") && cli_has(cli, "cwd"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "with --sync the CLI works in the copy of your folder: leave --cwd out");
    if (runs && cli->arg_count == ARG_OF_CLI && isatty(STDIN_FILENO))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "a wrapper has no terminal; for the CLI's own interface, use `gangway "
                         "agent %s --agent %s --tui`",
                         cli->args[ARG_BOX], cli->args[ARG_AGENT]);
    return runs || script_check(cli);
}

static int write_wrapper(struct cli *cli, const char *self, gw_client *client,
                         const gw_agent_options *options)
{
    gw_wrap_cli *found;
    cli_catch_signals(cli);
    bool is_written =
        !gw_wrap_install(client, options, &found, &cli->error) && script_write(cli, self, found);
    gw_wrap_cli_free(found);
    if (!is_written)
        return cli_report(cli);
    cli_warn_if_cut_off(cli, options->agent);
    return 0;
}

/* A CLI that is given a prompt does not read a terminal, but would wait for the end of a pipe. */
static int run_wrapped(struct cli *cli, const char *self, gw_client *client,
                       const gw_agent_options *agent, gw_sync_options sync)
{
    sync.guard = (const char *[]){self, cli_text(cli, "wrapper"), NULL};
    const gw_wrap_options options = {
        .size = sizeof options,
        .agent = agent,
        .args = cli->args + ARG_OF_CLI,
        .sync = cli_has(cli, "sync") ? &sync : NULL,
        .installed = cli_text(cli, "installed"),
        .unattended_ms = cli_number(cli, "give-up", 0),
        .flags = isatty(STDIN_FILENO) ? GW_WRAP_NO_STDIN : 0,
    };
    return run_as_cli(cli, self, client, options);
}

static int clear_run(struct cli *cli)
{
    gw_client *client = cli_connect(cli, cli->args[ARG_BOX]);
    return client && !gw_wrap_clear(client, cli_text(cli, "clear"), &cli->error) ? 0
                                                                                 : cli_report(cli);
}

static int wrap_command(struct cli *cli)
{
    if (cli_has(cli, "clear"))
        return clear_run(cli);
    struct agent_plan plan = {.options = {.size = sizeof plan.options,
                                          .agent = cli->args[ARG_AGENT],
                                          .program = cli_text(cli, "agent-bin"),
                                          .cwd = cli_text(cli, "cwd")}};
    gw_sync_options sync;
    gw_client *client;
    char self[PATH_MAX], *ledger = NULL;
    int status;
    if (check_usage(cli) && sync_options_read(cli, &sync) && find_self(cli, self) &&
        agent_plan_read_variables(cli, &plan) && (client = cli_connect(cli, cli->args[ARG_BOX])) &&
        find_ledger(cli, cli->args[ARG_BOX], &ledger)) {
        plan.options.env = (const char *const *)plan.given_env;
        plan.options.ledger = ledger;
        plan.options.flags = key_route_of(cli) | flags_of_sandbox(cli) |
                             (cli_has(cli, "no-changes") ? GW_AGENT_NO_FILES : 0);
        status = cli_has(cli, "out") ? write_wrapper(cli, self, client, &plan.options)
                                     : run_wrapped(cli, self, client, &plan.options, sync);
    } else {
        status = cli_report(cli);
    }
    free(ledger);
    agent_plan_free(&plan);
    return status;
}

const struct command wrap_commands[] = {
    {
        .name = "wrap",
        .usage = "claude|codex BOX [-- ARG...]",
        .summary = "Write an executable that runs an agent's CLI in a sandbox",
        .details =
            "With --out it writes a wrapper: an executable to give a vendor's SDK or a script in\n"
            "place of the CLI. With ARGs it does at once what a wrapper would do with them.\n"
            "Input, output, signals and the exit code are the CLI's. It exits with 125 if\n"
            "Gangway fails.",
        .examples = "gangway wrap claude box --out ./claude-in-box --sync\n"
                    "gangway wrap codex box --out ./codex-in-box --key-on-host\n"
                    "gangway wrap claude box -- -p 'what is in this folder?'",
        .min_args = ARG_OF_CLI,
        .max_args = ARGS_ANY,
        .options = {wrap_options, sync_options, env_options},
        .run = wrap_command,
    },
    {0},
};
