/* What hangs from `cli->box`. It owns all of this, and cli_disconnect() frees it. */
#ifndef BOX_STATE_H
#define BOX_STATE_H

#include "host/cli/base/cli.h"
#include "host/cli/box/env_set.h"

struct box {
    gw_provider *provider;
    gw_sandbox *sandbox;
    gw_client *client;       /* if BOX was a URL */
    struct standby *standby; /* for `sandbox`, once cli_connect() has reached it */
    char *guest_job;         /* from cli_follow_guest() */

    /* Each --env-file is read once, since it may be a pipe. */
    bool files_read;
    struct variables from_files, places; /* as in struct env_sink */
    gw_error file_error;
    struct variables warned; /* the warnings about variables that have been given */
};

/* E2B_* and GANGWAY_*, which an env file gives to the command and not to the sandbox. */
bool is_host_setting(const char *variable);

/* False with cli->error set. */
bool box_read_env_files(struct cli *cli);

/* A variable as --env-file sets it, or else as the environment does; NULL if it is unset or empty,
 * or if a file cannot be read, which cli_env() and cli_provider() report. It lives until
 * cli_disconnect(). */
const char *cli_setting(struct cli *cli, const char *name);

#endif
