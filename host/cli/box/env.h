/* The options --env and --env-file. */
#ifndef BOX_ENV_H
#define BOX_ENV_H

#include "host/cli/box/state.h"

extern const struct option_spec env_options[];
/* Their "NAME=value" strings, ending in NULL, for cli_env_free(); NULL with cli->error set. */
char **cli_env(struct cli *cli);
void cli_env_free(char **env);

/* --env-file alone, for a command that sends no variables but may need a key. */
extern const struct option_spec settings_option[];

#endif
