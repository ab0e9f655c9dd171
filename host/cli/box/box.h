/* What hangs from `cli->box`. It owns all of this, and cli_disconnect() frees it. */
#ifndef HOST_CLI_BOX_BOX_H
#define HOST_CLI_BOX_BOX_H

#include "host/cli/box/env_file.h"
#include "host/cli/sandbox/sandbox.h"

struct box {
    gw_provider *provider;
    gw_sandbox *sandbox;
    gw_client *client;       /* if BOX was a URL */
    struct standby *standby; /* for `sandbox`, once cli_connect() has reached it */

    /* Each --env-file is read once, since it may be a pipe. */
    bool files_read;
    struct variables from_files, places; /* as in struct env_sink */
    gw_error file_error;
    struct variables warned; /* the warnings about variables that have been given */
};

/* Makes it if need be; NULL with cli->error set. */
struct box *box_of(struct cli *cli);
/* False with cli->error set. */
bool box_read_env_files(struct cli *cli);
/* The settings of cli_provider(). */
gw_provider_options box_provider_options(struct cli *cli);
/* One that the caller owns, with those settings; NULL with cli->error set. */
gw_provider *box_new_provider(struct cli *cli, gw_loop *loop);

/* E2B_* and GANGWAY_*, which an env file gives to the command and not to the sandbox. */
bool is_host_setting(const char *variable);
bool is_bridge_url(const char *box);
/* Fills in `error` as the library would, and returns false. */
bool box_fail(gw_error *error, gw_code code, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
