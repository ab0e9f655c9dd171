/* The file steps that `run` and `exec` share with the file commands. Each shows its progress and
 * outcome on stderr, and on failure sets cli->error without printing it. */
#ifndef HOST_CLI_FILES_H
#define HOST_CLI_FILES_H

#include "host/cli/cli.h"

/* Pushes `from` into a directory of its own, gw_project_directory(). The caller closes the project.
 * If a patch will be wanted, gw_project_can_diff() tells now whether one can be had. */
gw_project *cli_push(struct cli *cli, gw_view *view, const char *from);

/* If one of these two fails, keep the sandbox: `gangway diff BOX` and `gangway pull BOX DIR` do
 * the same later. `file` may be "-" for stdout. */
bool cli_save_patch(struct cli *cli, gw_project *project, const char *file);
bool cli_pull(struct cli *cli, gw_project *project, const char *to);

/* Prints a job's or a turn's report of changes, a line for each file and at most `max_lines` of
 * them, then a count of the rest. It prints nothing if nothing changed. */
void print_changes(FILE *file, struct json report, size_t max_lines);

#endif
