/* The parts of `gangway wrap`. Each borrows the command's `struct cli`. */
#ifndef HOST_CLI_WRAP_WRAP_H
#define HOST_CLI_WRAP_WRAP_H

#include <limits.h>
#include <sys/types.h>

#include "host/cli/base/cli.h"

#define ARG_AGENT  0
#define ARG_BOX    1
#define ARG_OF_CLI 2 /* the first */

/* ---- The wrapper (script.c); these are false with cli->error set ---- */

/* Whether --out names a file that may become a wrapper, and the options may go into that. */
bool script_check(struct cli *cli);
/* Writes one that repeats the command's options. `self` is the path of this program. */
bool script_write(struct cli *cli, const char *self, const gw_wrap_cli *found);

/* ---- A run (run.c) ---- */

/* Runs the CLI on our stdio and signals. Returns its exit code, or dies of the same signal. */
int run_as_cli(struct cli *cli, const char *self, gw_client *client, gw_wrap_options options);

/* ---- The process that clears the run away if we are killed (watchdog.c) ---- */

struct watchdog {
    pid_t pid;
    int leash; /* -1 if there is none */
};

/* Warns if it cannot. */
struct watchdog watchdog_start(struct cli *cli, const char *self, const char *run);
void watchdog_call_off(struct watchdog *watchdog);

#endif
