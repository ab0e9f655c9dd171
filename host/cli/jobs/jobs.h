/* The functions and options of exec.c, for the table in jobs.c. */
#ifndef HOST_CLI_JOBS_JOBS_H
#define HOST_CLI_JOBS_JOBS_H

#include "host/cli/base/cli.h"

extern const struct option_spec exec_options[], process_options[];
int exec_command(struct cli *cli);
int shell_command(struct cli *cli);

#endif
