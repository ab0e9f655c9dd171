/* What the actions of `gangway fs` share. run_fs() owns the struct. Each returns an exit code. */
#ifndef HOST_CLI_FILES_FS_H
#define HOST_CLI_FILES_FS_H

#include "host/cli/files/private.h"

#define WATCHES_MAX 64

struct fs {
    struct cli *cli;
    gw_view *view;
    const char *const *args; /* those after the action */
    size_t count;
    bool json;
};

static inline int status_of(const struct fs *fs, gw_code code)
{
    return code == GW_OK ? 0 : cli_report(fs->cli);
}

/* file_list.c */
int list_path(const struct fs *fs, const char *path);
int stat_path(const struct fs *fs, const char *path);

/* file_watch.c */
int watch_paths(const struct fs *fs);

#endif
