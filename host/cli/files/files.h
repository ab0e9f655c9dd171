/* What other commands take from the file commands. Owns nothing. */
#ifndef HOST_CLI_FILES_FILES_H
#define HOST_CLI_FILES_FILES_H

#include "host/cli/base/cli.h"

/* Backslashes, control codes and bytes that are not UTF-8 are escaped, so a path takes one line. */
void print_path(FILE *file, const char *path);
/* On stdout, as a line of text or of JSON. */
void print_change(const gw_change *change, bool json);
/* Flushes stdout, and returns the exit code of a command that has otherwise succeeded. */
int finish_output(void);

/* Prints a job's or a turn's report of changes, a line for each file and at most `max_lines` of
 * them, then a count of the rest. It prints nothing if nothing changed. */
void print_changes(FILE *file, struct json report, size_t max_lines);

#endif
