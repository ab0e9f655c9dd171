/* `gangway inspect`: a sandbox or a recording in the browser, served or as one file. It keeps
 * nothing once it has returned. */
#ifndef HOST_CLI_INSPECT_H
#define HOST_CLI_INSPECT_H

#include "host/cli/cli.h"

extern const struct option_spec inspect_options[];
int inspect_command(struct cli *cli);

#endif
