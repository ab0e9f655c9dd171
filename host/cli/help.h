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
/* A command's own groups, some of them NULL, and at OPTION_GROUPS_MAX the common options. */
const struct option_spec *option_group(const struct command *command, size_t index);

/* If there is none it has said so, and returns NULL. */
const struct command *find_command(const char *name);
/* Says so, and returns false. */
bool reject_unknown_option(const struct command *command, const char *word, size_t len);

void print_overview(FILE *file);
void print_command_help(const struct command *command);

#endif
