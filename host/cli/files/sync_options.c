#include "host/cli/files/sync_options.h"

const struct option_spec sync_options[] = {
    HEADING("Your folder"),
    {"sync", 0, OPTION_FLAG, NULL, "send your edits before each turn, and bring the agent's back"},
    {"sync-allow", 0, OPTION_LIST, "PATTERN",
     "write what matches, though your machine may run it unasked"},
    {"exclude", 0, OPTION_LIST, "PATTERN", "leave out what matches, as in .gitignore"},
    {"include", 0, OPTION_LIST, "PATTERN", "send what matches, though git would ignore it"},
    {0},
};

bool sync_options_read(struct cli *cli, gw_sync_options *options)
{
    *options = (gw_sync_options){
        .size = sizeof *options,
        .exclude = cli_list(cli, "exclude"),
        .include = cli_list(cli, "include"),
        .private_files = cli_list(cli, "env-file"),
        .allow = cli_list(cli, "sync-allow"),
    };
    for (const struct option_spec *spec = sync_options; spec->name; spec++)
        if (spec->kind == OPTION_LIST && cli_has(cli, spec->name) && !cli_has(cli, "sync"))
            return set_error(&cli->error, GW_ERR_INVALID, "--%s needs --sync", spec->name);
    return true;
}
