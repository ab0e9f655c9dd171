/* Parsing a command's arguments by its tables. For main.c; commands read the result through cli.h.
 * What is parsed belongs to the cli until options_free(). */
#ifndef HOST_CLI_BASE_OPTIONS_H
#define HOST_CLI_BASE_OPTIONS_H

#include "host/cli/base/cli.h"

/* A place among a command's options, which end with those that every command takes. */
struct option_walk {
    const struct command *command;
    size_t next_group;
    const struct option_spec *spec;
    const char *heading; /* that `spec` stands under, or NULL */
};

bool option_walk_on(struct option_walk *walk);

#define OPTION_EACH(walk, of)                                                                      \
    for (struct option_walk walk = {.command = (of)}; option_walk_on(&walk);)

/* `words` follow the command's name, and end in NULL. After a mistake, which is then in
 * cli->error, it still reads the rest. */
bool options_parse(struct cli *cli, char **words);
/* Adds an option from a file, as if it had been typed. The strings are borrowed. */
bool options_give(struct cli *cli, const char *name, const char *value, const char *source);
/* The file that it came from, or NULL. */
const char *options_source(const struct cli *cli, const char *name);
void options_free(struct cli *cli);
/* For a word that stands before the command's name: how many words that option takes up, or 0 if
 * it is not a common option. */
size_t common_option_width(const char *word);

#endif
