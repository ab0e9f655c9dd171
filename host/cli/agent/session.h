/* Commands on a session that exists: `approve`, `interrupt`, and those that take one for a job.
 * Owns nothing. */
#ifndef HOST_CLI_AGENT_SESSION_H
#define HOST_CLI_AGENT_SESSION_H

#include "host/cli/base/cli.h"

/* The GW_AGENT_* flags that describe the sandbox that cli_connect() found. */
uint64_t flags_of_sandbox(struct cli *cli);

/* False also if the bridge cannot be asked; the caller's next call then fails in the same way. */
bool is_session(gw_client *client, const char *name);
/* Each returns the exit code, having said what went wrong. They take the sandbox's name from
 * cli->args[0], and honour --json if the command has it. */
int session_attach(struct cli *cli, gw_client *client, const char *name);
int session_logs(struct cli *cli, gw_client *client, const char *name, bool follow);
int session_wait(struct cli *cli, gw_client *client, const char *name);
/* With a NULL `signal`, stops the CLI and all that it started. */
int session_kill(struct cli *cli, gw_client *client, const char *name, const char *signal);

int approve_command(struct cli *cli);
int interrupt_command(struct cli *cli);

#endif
