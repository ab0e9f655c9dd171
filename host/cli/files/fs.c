#include "host/cli/files/fs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Content ---- */

static bool take_line_number(const char **text, uint64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return *number > 0;
}

static bool parse_lines(const char *text, gw_read_options *options)
{
    if (!take_line_number(&text, &options->first_line))
        return false;
    if (strcmp(text, "-") == 0)
        return true;
    uint64_t last = options->first_line;
    if (*text == '-' && (text++, !take_line_number(&text, &last)))
        return false;
    options->line_count = last - options->first_line + 1;
    return *text == '\0' && last >= options->first_line;
}

static int cat_path(const struct fs *fs, const char *path)
{
    gw_read_options options = {
        .size = sizeof options,
        .offset = cli_number(fs->cli, "offset", 0),
        .length = cli_number(fs->cli, "length", UINT64_MAX),
    };
    const char *lines = cli_text(fs->cli, "lines");
    if (lines && !parse_lines(lines, &options))
        return cli_fail("--lines takes 7, 7-9 or 7-, counting from 1, and not \"%s\"", lines);
    if (options.length == 0)
        return cli_fail("--length must be at least 1");
    options.length = options.length == UINT64_MAX ? 0 : options.length;
    return read_to_fd(fs->cli, fs->view, path, &options, STDOUT_FILENO);
}

static int write_path(const struct fs *fs, const char *path)
{
    return write_from_fd(fs->cli, fs->view, path, 0, STDIN_FILENO);
}

static int append_path(const struct fs *fs, const char *path)
{
    return write_from_fd(fs->cli, fs->view, path, GW_WRITE_APPEND, STDIN_FILENO);
}

/* ---- Names ---- */

static int make_path(const struct fs *fs, const char *path)
{
    return status_of(fs, gw_file_mkdir(fs->view, path, &fs->cli->error));
}

static int remove_path(const struct fs *fs, const char *path)
{
    uint32_t flags = (cli_has(fs->cli, "recursive") ? GW_REMOVE_RECURSIVE : 0) |
                     (cli_has(fs->cli, "force") ? GW_REMOVE_MISSING_OK : 0);
    gw_code code = gw_file_remove(fs->view, path, flags, &fs->cli->error);
    if (code == GW_ERR_EXISTS && !(flags & GW_REMOVE_RECURSIVE))
        return cli_fail("%s; -r removes what it holds too", fs->cli->error.message);
    return status_of(fs, code);
}

/* With a slash after it the target is a directory, so several sources cannot replace each other. */
static int move_path(const struct fs *fs, const char *path)
{
    struct buf to = {0};
    if (!buf_printf(&to, "%s%s", fs->args[fs->count - 1], fs->count > 2 ? "/" : ""))
        return cli_fail("no memory to move %s", path);
    gw_code code = gw_file_move(fs->view, path, to.data, GW_MOVE_INTO, &fs->cli->error);
    buf_free(&to);
    return status_of(fs, code);
}

static int chmod_path(const struct fs *fs, const char *path)
{
    const char *mode = fs->args[0];
    size_t digits = strspn(mode, "01234567");
    if (digits == 0 || digits > 5 || mode[digits] != '\0')
        return cli_fail("a mode is in octal, such as 755, and not \"%s\"", mode);
    uint32_t bits = (uint32_t)strtoul(mode, NULL, 8);
    return status_of(fs, gw_file_chmod(fs->view, path, bits, &fs->cli->error));
}

static int symlink_path(const struct fs *fs, const char *path)
{
    return status_of(fs, gw_file_symlink(fs->view, fs->args[0], path, &fs->cli->error));
}

/* ---- The command ---- */

struct action {
    const char *name, *usage;
    size_t min_args, max_args; /* one that needs none takes "." */
    size_t before, after;      /* how many arguments at each end are not for `each` */
    int (*each)(const struct fs *fs, const char *path);
    int (*all)(const struct fs *fs);
};

/* The options that only some actions take. To ignore one, as in `rm --exclude`, could do harm. */
static const struct {
    const char *option, *action;
} option_uses[] = {
    {"long", "ls"},    {"dereference", "stat"}, {"parents", "mkdir"},
    {"force", "rm"},   {"recursive", "rm"},     {"offset", "cat"},
    {"length", "cat"}, {"lines", "cat"},        {"exclude", "watch"},
};

static const struct action actions[] = {
    {"ls", "[PATH]...", 0, ARGS_ANY, .each = list_path},
    {"stat", "PATH...", 1, ARGS_ANY, .each = stat_path},
    {"cat", "PATH...", 1, ARGS_ANY, .each = cat_path},
    {"write", "PATH", 1, 1, .each = write_path},
    {"append", "PATH", 1, 1, .each = append_path},
    {"mkdir", "PATH...", 1, ARGS_ANY, .each = make_path},
    {"mv", "PATH... TO", 2, ARGS_ANY, .after = 1, .each = move_path},
    {"rm", "PATH...", 1, ARGS_ANY, .each = remove_path},
    {"chmod", "MODE PATH...", 2, ARGS_ANY, .before = 1, .each = chmod_path},
    {"symlink", "TARGET PATH", 2, 2, .before = 1, .each = symlink_path},
    {"watch", "[PATH]... (at most 64)", 0, WATCHES_MAX, .all = watch_paths},
};

/* As with ls and rm, trouble with one path does not keep the rest from their turn. */
static int act_on_each(const struct fs *fs, const struct action *action)
{
    int failure = 0;
    for (size_t i = action->before; i + action->after < fs->count; i++) {
        fs->cli->error.code = GW_OK;
        int status = action->each(fs, fs->args[i]);
        gw_code code = fs->cli->error.code;
        if (status != 0 && code != GW_ERR_NOT_FOUND && code != GW_ERR_NOT_ALLOWED)
            return status;
        failure = failure ? failure : status;
    }
    return failure ? failure : finish_output();
}

int run_fs(struct cli *cli)
{
    const struct action *action = actions;
    while (action < actions + COUNT_OF(actions) && strcmp(action->name, cli->args[1]) != 0)
        action++;
    if (action == actions + COUNT_OF(actions))
        return cli_fail("fs has no action \"%s\"; `gangway fs --help` lists them", cli->args[1]);
    for (size_t i = 0; i < COUNT_OF(option_uses); i++)
        if (cli_has(cli, option_uses[i].option) && strcmp(option_uses[i].action, action->name) != 0)
            return cli_fail("--%s is for `fs %s`, not `fs %s`", option_uses[i].option,
                            option_uses[i].action, action->name);
    struct fs fs = {cli, NULL, cli->args + 2, cli->arg_count - 2, cli_has(cli, "json")};
    if (fs.count < action->min_args || fs.count > action->max_args)
        return cli_fail("usage: gangway fs BOX %s %s", action->name, action->usage);
    if (fs.count == 0) {
        static const char *const here[] = {"."};
        fs.args = here;
        fs.count = 1;
    }
    if (!(fs.view = open_view(cli, cli->args[0])))
        return cli_report(cli);
    return action->all ? action->all(&fs) : act_on_each(&fs, action);
}
