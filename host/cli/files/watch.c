/* gangway fs watch. */
#include <string.h>

#include "host/cli/files/fs.h"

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
            return EXIT_SIGNALED + cli_pending_signal();
    }
}

int watch_paths(const struct fs *fs)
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
