/* gangway cp and gangway sync. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files/private.h"

#define BOX_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* ---- The two sides ---- */

/* The length of the sandbox's name in BOX:PATH, or 0 for a path on the host. */
static size_t box_len(const char *argument)
{
    size_t len = strspn(argument, BOX_CHARACTERS);
    return argument[len] == ':' ? len : 0;
}

static const char *path_of(const char *argument)
{
    size_t len = box_len(argument);
    return len == 0 ? argument : argument[len + 1] ? argument + len + 1 : ".";
}

/* `remote` is the first argument that should be BOX:PATH. Returns an exit code. */
static int check_sides(const struct cli *cli, const char *remote, bool upward)
{
    if (strncmp(remote, "ws://", 5) == 0 || strncmp(remote, "wss://", 6) == 0)
        return cli_fail("a URL cannot stand before a path; name it with `gangway link NAME URL`");
    size_t len = box_len(remote);
    for (size_t i = 0; i < cli->arg_count; i++) {
        const char *argument = cli->args[i], *path = path_of(argument);
        bool is_remote = upward == (i + 1 == cli->arg_count);
        if (is_remote ? len == 0 || strncmp(argument, remote, len + 1) != 0 : box_len(argument) > 0)
            return cli_fail("one side must be BOX:PATH and the other a local path; \"./\" makes a "
                            "name with a colon local");
        if (is_remote && (strcmp(path, "~") == 0 || strncmp(path, "~/", 2) == 0))
            return cli_fail("no shell expands the ~ in %s; give an absolute path, or one from the "
                            "sandbox's working directory",
                            argument);
    }
    return 0;
}

/* The one sandbox is either that of the last argument, or that of all the others. */
static int connect_sides(struct cli *cli, gw_view **view, bool *upward)
{
    const char *last = cli->args[cli->arg_count - 1];
    *upward = box_len(last) > 0;
    const char *remote = *upward ? last : cli->args[0];
    int status = check_sides(cli, remote, *upward);
    if (status != 0)
        return status;
    char box[256];
    (void)snprintf(box, sizeof box, "%.*s", (int)min_u64(box_len(remote), sizeof box), remote);
    *view = open_view(cli, box);
    return *view ? 0 : cli_report(cli);
}

static int transfer(struct cli *cli, gw_view *view, bool upward, const char *from, const char *to,
                    uint64_t flags)
{
    struct meter meter;
    flags |= cli_has(cli, "gitignore") ? GW_COPY_GITIGNORE : 0;
    gw_copy_options options = meter_start_for(&meter, cli, flags);
    options.include = cli_list(cli, "include");
    gw_code code = (upward ? gw_upload : gw_download)(view, from, to, &options, &cli->error);
    meter_clear(&meter);
    if (code != GW_OK)
        return cli_report(cli);
    if (flags & GW_COPY_SYNC)
        meter_summarise(&meter, options.flags & GW_COPY_DRY_RUN ? "dry run" : "synced");
    return finish_output();
}

/* ---- cp ---- */

/* "-", /dev/null and the pipe of a shell's <(...) can only be read or written straight through. */
static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)));
}

static int copy_stream(struct cli *cli, gw_view *view, bool upward, const char *local,
                       const char *remote)
{
    bool is_stdio = strcmp(local, "-") == 0 || strcmp(local, "/dev/stdout") == 0;
    int fd = is_stdio ? (upward ? STDIN_FILENO : STDOUT_FILENO)
                      : open(local, (upward ? O_RDONLY : O_WRONLY) | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return cli_fail("cannot open %s: %s", local, strerror(errno));
    int status =
        upward ? write_from_fd(cli, view, remote, 0, fd) : read_to_fd(cli, view, remote, NULL, fd);
    if (!is_stdio)
        close(fd);
    return status;
}

static int require_directory(struct cli *cli, gw_view *view, bool remote, const char *path)
{
    struct stat status;
    gw_file_info *info = NULL;
    gw_code code = remote ? gw_file_stat(view, path, GW_STAT_FOLLOW, &info, &cli->error) : GW_OK;
    bool is_directory = remote ? info && info->type == GW_FILE_DIRECTORY
                               : stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    gw_file_info_free(info);
    if (code != GW_OK && code != GW_ERR_NOT_FOUND)
        return cli_report(cli);
    return is_directory ? 0
                        : cli_fail("several sources need a directory to go into, and %s is "
                                   "none",
                                   path);
}

int run_cp(struct cli *cli)
{
    bool upward;
    gw_view *view = NULL;
    int status = connect_sides(cli, &view, &upward);
    if (status != 0)
        return status;
    size_t sources = cli->arg_count - 1;
    const char *to = path_of(cli->args[sources]);
    bool to_stream = !upward && is_stream(to);
    uint64_t flags = cli_has(cli, "recursive") ? GW_COPY_RECURSIVE : 0;
    if (sources > 1 && !to_stream)
        status = require_directory(cli, view, upward, to);
    for (size_t i = 0; status == 0 && i < sources; i++) {
        const char *from = path_of(cli->args[i]);
        status = to_stream                   ? copy_stream(cli, view, false, to, from)
                 : upward && is_stream(from) ? copy_stream(cli, view, true, from, to)
                                             : transfer(cli, view, upward, from, to, flags);
    }
    return status;
}

int run_sync(struct cli *cli)
{
    if (strcmp(cli->args[0], "-") == 0 || strcmp(cli->args[1], "-") == 0)
        return cli_fail("sync takes directories; `gangway cp` takes \"-\"");
    bool upward;
    gw_view *view = NULL;
    int status = connect_sides(cli, &view, &upward);
    if (status != 0)
        return status;
    return transfer(cli, view, upward, path_of(cli->args[0]), path_of(cli->args[1]),
                    GW_COPY_SYNC | (cli_has(cli, "delete") ? GW_COPY_DELETE : 0));
}
