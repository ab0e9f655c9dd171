/* gangway fs. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "host/cli/file_private.h"

/* A listing is sorted this many names at a time, which bounds the memory that it takes. */
#define SORT_BYTES  (32 * MIB)
#define WATCHES_MAX 64

struct fs {
    struct cli *cli;
    gw_view *view;
    const char *const *args; /* those after the action */
    size_t count;
    bool json;
};

static int status_of(const struct fs *fs, gw_code code)
{
    return code == GW_OK ? 0 : cli_report(fs->cli);
}

/* ---- ls and stat ---- */

static void print_info_json(const gw_file_info *info)
{
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_bytes_text(&line, "name", info->name);
    json_put_text(&line, "type", gw_file_type_name(info->type));
    json_put_u64(&line, "mode", info->mode);
    json_put_u64(&line, "uid", info->uid);
    json_put_u64(&line, "gid", info->gid);
    json_put_u64(&line, "size", info->size);
    json_put_i64(&line, "mtime", info->mtime);
    json_put_u64(&line, "mtime_ns", info->mtime_ns);
    json_put_bytes_text(&line, "target", info->target);
    json_close_object(&line);
    if (end_json_line(&line))
        (void)fputs(line.data, stdout);
    buf_free(&line);
}

static void print_info(const struct fs *fs, const gw_file_info *info, bool in_full)
{
    if (fs->json) {
        print_info_json(info);
        return;
    }
    if (in_full) {
        char when[32] = "?";
        struct tm local;
        if (localtime_r(&(time_t){(time_t)info->mtime}, &local))
            (void)strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S", &local);
        printf("%-9s %04" PRIo32 " %5" PRIu32 " %5" PRIu32 " %10" PRIu64 " %s ",
               gw_file_type_name(info->type), info->mode, info->uid, info->gid, info->size, when);
    }
    print_path(stdout, info->name);
    if (in_full && info->target) {
        (void)fputs(" -> ", stdout);
        print_path(stdout, info->target);
    }
    putchar('\n');
}

/* Copies of entries, whose names and targets are its own. */
struct batch {
    struct buf items;
    size_t bytes;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const gw_file_info *)a)->name, ((const gw_file_info *)b)->name);
}

static void print_batch(const struct fs *fs, struct batch *batch)
{
    gw_file_info *items = (gw_file_info *)(void *)batch->items.data;
    size_t count = batch->items.len / sizeof *items;
    if (count > 0)
        qsort(items, count, sizeof *items, compare_names);
    bool in_full = cli_has(fs->cli, "long");
    for (size_t i = 0; i < count; i++) {
        print_info(fs, &items[i], in_full);
        free((char *)items[i].name);
        free((char *)items[i].target);
    }
    buf_free(&batch->items);
    batch->bytes = 0;
}

static bool add_to_batch(struct batch *batch, const gw_file_info *info)
{
    char *name = strdup(info->name), *target = info->target ? strdup(info->target) : NULL;
    gw_file_info copy = *info;
    copy.name = name;
    copy.target = target;
    if (!name || (info->target && !target) || !buf_add(&batch->items, &copy, sizeof copy)) {
        free(name);
        free(target);
        return false;
    }
    batch->bytes += sizeof copy + strlen(name) + (target ? strlen(target) : 0);
    return true;
}

static int describe(const struct fs *fs, const char *path, bool in_full)
{
    gw_file_info *info;
    uint32_t flags = cli_has(fs->cli, "dereference") ? GW_STAT_FOLLOW : 0;
    gw_code code = gw_file_stat(fs->view, path, flags, &info, &fs->cli->error);
    if (code == GW_OK)
        print_info(fs, info, in_full);
    gw_file_info_free(info);
    return status_of(fs, code);
}

static int stat_path(const struct fs *fs, const char *path)
{
    return describe(fs, path, true);
}

static int list_path(const struct fs *fs, const char *path)
{
    gw_listing *listing;
    gw_code code = gw_listing_open(fs->view, path, &listing, &fs->cli->error);
    if (code == GW_ERR_INVALID) /* it is no directory */
        return describe(fs, path, cli_has(fs->cli, "long"));
    if (code == GW_OK && fs->count > 1 && !fs->json) {
        print_path(stdout, path);
        (void)puts(":");
    }
    struct batch batch = {0};
    bool added = true;
    for (const gw_file_info *info;
         code == GW_OK && added && !ferror(stdout) &&
         (code = gw_listing_next(listing, &info, GW_FOREVER, &fs->cli->error)) == GW_OK;) {
        added = add_to_batch(&batch, info);
        if (batch.bytes >= SORT_BYTES)
            print_batch(fs, &batch);
    }
    print_batch(fs, &batch);
    gw_listing_close(listing);
    return !added ? cli_fail("no memory to list %s", path)
                  : status_of(fs, code == GW_END ? 0 : code);
}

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

/* ---- watch ---- */

/* Prints what has come, by paths that the other actions would take. Returns GW_AGAIN, GW_END or a
 * failure. */
static gw_code print_news(const struct fs *fs, gw_watch *watch, const char *top)
{
    struct buf path = {0};
    const gw_change *change;
    gw_code code;
    while ((code = gw_watch_next(watch, &change, 0, &fs->cli->error)) == GW_OK) {
        buf_clear(&path);
        buf_add_text(&path, strcmp(top, ".") == 0 && *change->path ? "" : top);
        bool needs_slash = path.len > 0 && path.data[path.len - 1] != '/' && *change->path;
        buf_printf(&path, "%s%s", needs_slash ? "/" : "", change->path);
        print_change(&(gw_change){change->kind, change->is_directory, buf_text(&path)}, fs->json);
    }
    buf_free(&path);
    return code;
}

static int follow_watches(const struct fs *fs, gw_watch **watches)
{
    for (;;) {
        size_t live = 0;
        for (size_t i = 0; i < fs->count; i++) {
            gw_code code = print_news(fs, watches[i], fs->args[i]);
            if (code != GW_AGAIN && code != GW_END)
                return cli_report(fs->cli);
            live += code == GW_AGAIN;
        }
        int status = finish_output();
        if (status != 0 || live == 0)
            return status;
        cli_poll(fs->cli, NULL, 0, GW_FOREVER);
        if (cli_pending_signal())
            return 128 + cli_pending_signal();
    }
}

static int watch_paths(const struct fs *fs)
{
    gw_watch *watches[WATCHES_MAX] = {0};
    gw_watch_options options = {.size = sizeof options, .exclude = cli_list(fs->cli, "exclude")};
    gw_code code = GW_OK;
    for (size_t i = 0; code == GW_OK && i < fs->count; i++)
        code = gw_watch_open(fs->view, fs->args[i], &options, &watches[i], &fs->cli->error);
    if (code == GW_OK)
        cli_say("watching; Ctrl-C ends it");
    int status = code == GW_OK ? follow_watches(fs, watches) : cli_report(fs->cli);
    for (size_t i = 0; i < fs->count; i++)
        gw_watch_close(watches[i]);
    return status;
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
