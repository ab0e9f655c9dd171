/* --sync and the options that go with it, which `wrap` and `acp` share. Owns nothing. */
#ifndef HOST_CLI_FILES_SYNC_OPTIONS_H
#define HOST_CLI_FILES_SYNC_OPTIONS_H

#include "host/cli/base/cli.h"

extern const struct option_spec sync_options[];

/* Fills in `options`, which borrows from `cli`. False with cli->error set if one of them was given
 * without --sync. */
bool sync_options_read(struct cli *cli, gw_sync_options *options);

#endif
