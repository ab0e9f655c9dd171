/* Where the settings files lie, and reading a file that a stranger may have put there. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "host/core/error.h"
#include "host/task/config/config.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define PROJECT_FILE "gangway.json"
#define USER_FILE    "gangway/config.json"

/* ---- Reading ---- */

/* Some file systems take .GIT for it too. */
bool is_in_git_store(const char *path)
{
    while ((path = strchr(path, '/')))
        if (strncasecmp(++path, ".git/", strlen(".git/")) == 0)
            return true;
    return false;
}

gw_code config_load_file(const char *path, const char *folder, struct buf *out, gw_error *error)
{
    char real[PATH_MAX];
    struct stat status;
    struct fault fault;
    if (!realpath(path, real))
        return fail_errno(error, errno, "cannot read %s", path);
    if (folder && (!path_is_below(real, folder) || is_in_git_store(real + strlen(folder))))
        return fail(error, GW_ERR_NOT_ALLOWED, "%s is not among the files of %s", path, folder);
    int fd = open_regular(real, &status, &fault);
    if (fd < 0)
        return fail_with_fault(error, &fault);
    out->max = CONFIG_MAX;
    gw_code code = (uint64_t)status.st_size >= CONFIG_MAX
                       ? fail(error, GW_ERR_LIMIT, "%s holds 1 MiB or more", path)
                   : load_rest(fd, out) ? GW_OK
                                        : fail_errno(error, errno, "cannot read %s", path);
    close_fd(&fd);
    return code;
}

static gw_code read_file(const gw_config_options *given, const char *path, const char *folder,
                         uint64_t flags, gw_config **config, gw_error *error)
{
    gw_config_options options;
    struct buf bytes = {0};
    gw_code code = options_read(&options, sizeof options, given, error);
    options.size = sizeof options;
    options.source = path;
    options.folder = folder;
    options.flags = flags;
    if (!code)
        code = config_load_file(path, flags & GW_CONFIG_TRUSTED ? NULL : folder, &bytes, error);
    if (!code)
        code = gw_config_parse(buf_text(&bytes), bytes.len, &options, config, error);
    buf_free(&bytes);
    return code;
}

/* ---- Finding ---- */

static bool look_at(const char *folder, const char *name, char path[PATH_MAX], struct stat *status)
{
    int len = snprintf(path, PATH_MAX, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
    return len < PATH_MAX && lstat(path, status) == 0;
}

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return look_at(folder, name, path, &status);
}

gw_code gw_config_of_user(const gw_config_options *options, gw_config **config, gw_error *error)
{
    const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    bool has_xdg = xdg && *xdg == '/';
    const char *folder = has_xdg ? xdg : home;
    char path[PATH_MAX];
    struct stat status;
    *config = NULL;
    if (!folder || *folder != '/' ||
        !look_at(folder, has_xdg ? USER_FILE : ".config/" USER_FILE, path, &status))
        return GW_OK;
    return read_file(options, path, folder, GW_CONFIG_TRUSTED, config, error);
}

/* False at the root. */
static bool go_up(char *folder)
{
    char *slash = strrchr(folder, '/');
    if (!slash || !slash[1])
        return false;
    slash[slash == folder] = '\0';
    return true;
}

static bool is_in_repository(const char *start)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", start);
    while (!holds(folder, ".git"))
        if (!go_up(folder))
            return false;
    return true;
}

static bool find_project(const char *push, char folder[PATH_MAX])
{
    if (push && realpath(push, folder) && holds(folder, PROJECT_FILE))
        return true;
    if (!realpath(".", folder))
        return false;
    bool may_go_up = is_in_repository(folder);
    while (!holds(folder, PROJECT_FILE))
        if (!may_go_up || holds(folder, ".git") || !go_up(folder))
            return false;
    return true;
}

gw_code gw_config_of_project(const char *push, const gw_config_options *options, gw_config **config,
                             gw_error *error)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat file, parent;
    *config = NULL;
    if (!find_project(push, folder) || !look_at(folder, PROJECT_FILE, path, &file))
        return GW_OK;
    /* Anyone can leave one in /tmp, and it would have that folder pushed. */
    if (file.st_uid != geteuid() && (stat(folder, &parent) != 0 || file.st_uid != parent.st_uid))
        return fail(error, GW_ERR_NOT_ALLOWED,
                    "%s belongs neither to you nor to the owner of its folder, so it is not read",
                    path);
    return read_file(options, path, folder, 0, config, error);
}
