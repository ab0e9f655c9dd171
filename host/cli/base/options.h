/* Parsing a command's arguments by its tables. For main.c; commands read the result through cli.h.
 * What is parsed belongs to the cli until options_free(). */
#ifndef HOST_CLI_BASE_OPTIONS_H
#define HOST_CLI_BASE_OPTIONS_H

#include "host/cli/base/cli.h"

/* What every command takes. */
extern const struct option_spec common_options[];
/* A command's own groups, some of them NULL, and at OPTION_GROUPS_MAX the common options. */
const struct option_spec *option_group(const struct command *command, size_t index);

/* `words` follow the command's name, and end in NULL. On failure it has said why. */
bool options_parse(struct cli *cli, char **words);
void options_free(struct cli *cli);
/* For a word that stands before the command's name: how many words that option takes up, or 0 if
 * it is not a common option. */
size_t common_option_width(const char *word);

#endif
