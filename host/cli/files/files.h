/* What other commands take from the file commands. Owns nothing. */
#ifndef HOST_CLI_FILES_FILES_H
#define HOST_CLI_FILES_FILES_H

#include "host/cli/base/cli.h"

/* Prints a job's or a turn's report of changes, a line for each file and at most `max_lines` of
 * them, then a count of the rest. It prints nothing if nothing changed. */
void print_changes(FILE *file, struct json report, size_t max_lines);

#endif
