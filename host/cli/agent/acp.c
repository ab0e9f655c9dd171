/* `gangway acp`: carries an editor's stdio to and from the library's ACP agent. */
#include "host/cli/agent/acp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/agent/options.h"
#include "host/cli/agent/session.h"
#include "host/cli/base/flag_names.h"
#include "host/cli/box/box.h"
#include "host/cli/files/sync_options.h"

#define INPUT_CHUNK (64 * KIB)
#define GOES_ON     (-1) /* in place of an exit code */

const struct option_spec acp_options[] = {
    {"cwd", 0, OPTION_TEXT, "DIR", "where the agent works, without --sync"},
    {"editor-mcp", 0, OPTION_FLAG, NULL,
     "run the editor's MCP servers here, for the agent to call"},
    {"no-plans", 0, OPTION_FLAG, NULL, "do not turn on the agent's tool for keeping a plan"},
    {0},
};

const char *const acp_lacks[] = {"session", "image", "tool", "detach", "no-stdin", NULL};

static int pass_input(struct cli *cli, gw_acp *acp, bool *has_ended)
{
    char chunk[INPUT_CHUNK];
    ssize_t len = read(STDIN_FILENO, chunk, sizeof chunk);
    if (len < 0)
        return errno == EINTR || errno == EAGAIN
                   ? GOES_ON
                   : cli_fail("cannot read stdin: %s", strerror(errno));
    *has_ended = len == 0;
    if (*has_ended)
        chunk[len++] = '\n';
    return gw_acp_write(acp, chunk, (size_t)len, &cli->error) ? cli_report(cli) : GOES_ON;
}

static void keep_alive_if_busy(struct cli *cli, const gw_acp *acp)
{
    if (cli_sandbox(cli))
        gw_sandbox_keep_alive(cli_sandbox(cli), gw_acp_is_busy(acp));
}

static int serve(struct cli *cli, gw_acp *acp)
{
    int status = GOES_ON;
    for (bool has_ended = false; status == GOES_ON && !cli_pending_signal();) {
        const char *lines;
        size_t len;
        gw_code code = gw_acp_read(acp, &lines, &len, 0, &cli->error);
        if (code > GW_END)
            return cli_report(cli);
        if (len && !write_fully(STDOUT_FILENO, lines, len))
            return stdout_failure();
        if (has_ended && !len)
            return 0;
        keep_alive_if_busy(cli, acp);
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        cli_poll(cli, &input, has_ended ? 0 : 1, len ? 0 : GW_FOREVER);
        if (input.revents)
            status = pass_input(cli, acp, &has_ended);
        keep_alive_if_busy(cli, acp);
    }
    return status == GOES_ON ? EXIT_SIGNALED + cli_pending_signal() : status;
}

/* An editor stays open for days, and has no terminal in which to say `gangway resume`. */
static gw_client *connect_and_wake(struct cli *cli, const char *box)
{
    if (!is_bridge_url(box)) {
        if (!cli_open_sandbox(cli, box))
            return NULL;
        gw_sandbox_wake_on_use(cli_sandbox(cli), true);
    }
    return cli_connect(cli, box);
}

/* NULL with cli->error set. */
static gw_acp *open_agent(struct cli *cli, struct agent_plan *plan)
{
    gw_sync_options sync;
    gw_client *client;
    char *ledger;
    if (!agent_plan_read(cli, NULL, plan) || !sync_options_read(cli, &sync) ||
        !(client = connect_and_wake(cli, cli->args[0])) || !find_ledger(cli, cli->args[0], &ledger))
        return NULL;
    cli_warn_if_cut_off(cli, cli_text(cli, "agent"));
    plan->options.flags |= flags_of_sandbox(cli) | (cli_has(cli, "no-plans") ? 0 : GW_AGENT_PLANS);
    plan->options.cwd = cli_text(cli, "cwd");
    plan->options.env = (const char *const *)plan->given_env;
    plan->options.ledger = ledger;
    sync.private_files = plan->private_files;
    const gw_acp_options options = {.size = sizeof options,
                                    .agent = &plan->options,
                                    .sync = cli_has(cli, "sync") ? &sync : NULL,
                                    .reword = name_flags,
                                    .flags = cli_has(cli, "editor-mcp") ? GW_ACP_EDITOR_MCP : 0};
    gw_acp *acp;
    gw_acp_open(client, &options, &acp, &cli->error);
    free(ledger);
    return acp;
}

int acp_command(struct cli *cli)
{
    struct agent_plan plan;
    gw_acp *acp = open_agent(cli, &plan);
    agent_plan_free(&plan);
    if (!acp)
        return cli_report(cli);
    if (isatty(STDIN_FILENO))
        cli_say("this speaks ACP on stdin and stdout, for an editor to run; Ctrl-D leaves");
    cli_catch_signals(cli);
    int status = serve(cli, acp);
    cli_take_signal(cli); /* so that closing can wait */
    gw_acp_close(acp);
    return status;
}
