/* The list of commands, their help, and hints for mistyped names. Owns nothing. */
#ifndef HOST_CLI_HELP_H
#define HOST_CLI_HELP_H

#include "host/cli/base/cli.h"

/* Ends in a zeroed entry. */
extern const struct command_group {
    const char *title;
    const struct command *commands;
} command_groups[];

/* completion.c */
extern const struct command shell_commands[];

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* If there is none it has said so, and returns NULL. */
const struct command *find_command(const char *name);

void print_overview(FILE *file);
void print_command_help(const struct command *command);

#endif
