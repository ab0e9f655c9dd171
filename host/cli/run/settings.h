/* The settings files, as the options of `run` and `config` outrank them. The caller owns the
 * struct, and the options that it fills in borrow from it. */
#ifndef HOST_CLI_RUN_SETTINGS_H
#define HOST_CLI_RUN_SETTINGS_H

#include "host/cli/base/cli.h"

/* Each is NULL if there is no such file. */
struct settings_files {
    gw_config *user, *project;
    /* Set it first for a batch, whose tasks each have a project and a check of their own. */
    bool is_for_many;
};

/* Reads the files, and leaves in each only what counts. Of that, all but the task's own keys become
 * options of `cli`. False with cli->error set. Free the files in either case. */
bool settings_files_read(struct cli *cli, struct settings_files *files);
/* Sets the task's own keys. If the project's commands need consent, it asks when `may_ask`. */
bool settings_files_apply(struct cli *cli, struct settings_files *files, bool may_ask,
                          gw_task_options *task, gw_sandbox_options *sandbox,
                          gw_agent_options *agent);
void settings_files_free(struct settings_files *files);

/* The first option of `cli` that only making a sandbox can follow, or NULL. */
const char *option_for_new_sandbox(const struct cli *cli);

/* Tells on stderr which settings come from this file, if any. Takes NULL. */
void say_settings(const gw_config *config);
/* The same for its commands, in full. False if memory ran out. */
bool say_commands(const gw_config *config);

/* ---- config.c ---- */

extern const struct option_spec config_options[];
int command_config(struct cli *cli);

#endif
