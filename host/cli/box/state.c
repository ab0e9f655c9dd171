#include "host/cli/box/state.h"
#include "host/cli/box/env_file.h"

#include <stdlib.h>
#include <string.h>

/* Makes it if need be; NULL with cli->error set. */
static struct box *box_of(struct cli *cli)
{
    if (!cli->box && !(cli->box = calloc(1, sizeof *cli->box)))
        set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
    return cli->box;
}

bool is_host_setting(const char *variable)
{
    return strncmp(variable, "E2B_", strlen("E2B_")) == 0 ||
           strncmp(variable, "GANGWAY_", strlen("GANGWAY_")) == 0;
}

static void warn(const char *message)
{
    cli_say("warning: %s", message);
}

/* Leaves any failure in box->file_error. */
static struct box *read_files(struct cli *cli)
{
    struct box *box = box_of(cli);
    if (!box || box->files_read)
        return box;
    box->files_read = true;
    const char *const *path = cli_list(cli, "env-file");
    const struct env_sink sink = {&box->from_files, &box->places, warn};
    while (*path && env_file_read(&sink, *path, &box->file_error))
        path++;
    return box;
}

bool box_read_env_files(struct cli *cli)
{
    const struct box *box = read_files(cli);
    if (box && box->file_error.code)
        cli->error = box->file_error;
    return box && !box->file_error.code;
}

const char *cli_setting(struct cli *cli, const char *name)
{
    const struct box *box = read_files(cli);
    if (!box || box->file_error.code)
        return NULL;
    const char *value = variables_get(&box->from_files, name);
    if (!value || !*value)
        value = getenv(name);
    return value && *value ? value : NULL;
}
