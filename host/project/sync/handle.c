/* The public calls on a gw_sync. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/lock.h"
#include "host/project/sync/sync.h"
#include "protocol/disk/disk.h"

#define TRIES 5

/* What Vim, nano, Emacs and Kate keep beside a file while it is open. It may hold an ignored file's
 * text, and one that came back later would pass for the remains of a crash. */
static const char *const swap_files[] = {".*.sw[k-p]", ".#*", "[#]*#", ".*.kate-swp", NULL};

typedef gw_code step_fn(gw_sync *sync, gw_error *error);

/* An older bridge would replace a file that the agent changes during a push. */
static gw_code check_bridge(gw_client *client, gw_error *error)
{
    gw_code code = gw_client_ready(client, GW_FOREVER, error);
    if (code || client->features & FEATURE_EDITS)
        return code;
    return fail(error, GW_ERR_UNSUPPORTED,
                "this bridge cannot sync a folder safely, as it is older than this program; "
                "`gangway relaunch` replaces it");
}

/* The lock is on the folder itself, so it holds for every caller, and leaves no file behind. */
static gw_code take_turn(gw_sync *sync, step_fn *step, gw_error *error)
{
    gw_loop *loop = sync->view->client->loop;
    int lock = -1;
    gw_code code = loop_admit(loop, NULL, error);
    if (!code && !(code = check_bridge(sync->view->client, error)) &&
        !(code = lock_folder(loop, sync->folder, NULL, &lock, error)))
        code = sync_attach(sync, error);
    for (int tried = 0; step && tried < TRIES && code == (tried ? GW_ERR_CONFLICT : GW_OK); tried++)
        code = step(sync, error);
    close_fd(&lock);
    return code;
}

static gw_code run(gw_sync *sync, step_fn *step, const gw_sync_report **report, gw_error *error)
{
    report_free(&sync->report);
    gw_code code = take_turn(sync, step, error);
    if (!code)
        code = report_finish(&sync->report, sync->view->client->loop, sync->directory.data, error);
    if (report)
        *report = code ? NULL : &sync->report.public;
    return code;
}

gw_code gw_sync_push(gw_sync *sync, const gw_sync_report **report, gw_error *error)
{
    return run(sync, sync_send, report, error);
}

gw_code gw_sync_pull(gw_sync *sync, const gw_sync_report **report, gw_error *error)
{
    return run(sync, sync_bring, report, error);
}

/* An editor with no project open starts its agent there, and nobody means to send their keys. */
static bool holds_home(const char *folder)
{
    char home[PATH_MAX];
    const char *given = getenv("HOME");
    return strcmp(folder, "/") == 0 || (given && realpath(given, home) &&
                                        (strcmp(home, folder) == 0 || path_is_below(home, folder)));
}

static gw_code configure(gw_sync *sync, const char *folder, const gw_sync_options *given,
                         gw_error *error)
{
    gw_sync_options options;
    gw_code code = options_read(&options, sizeof options, given, error);
    if (code)
        return code;
    if (!folder)
        return fail(error, GW_ERR_INVALID, "there is no folder to sync");
    sync->flags = options.flags;
    if (!(sync->folder = realpath(folder, NULL)))
        return fail_errno(error, errno, "cannot read %s", folder);
    if (holds_home(sync->folder))
        return fail(error, GW_ERR_INVALID,
                    "syncing %s would send your whole home folder; work in a project's folder",
                    sync->folder);
    if (!string_list_add_all(&sync->exclude, swap_files) ||
        !string_list_add_all(&sync->exclude, options.exclude) ||
        !string_list_add_all(&sync->include, options.include) ||
        !string_list_add_all(&sync->private_files, options.private_files) ||
        !string_list_add_all(&sync->allow, options.allow) ||
        !string_list_add_all(&sync->guard, options.guard) ||
        !string_list_add_all(&sync->guard, options.private_files))
        return fail_no_memory(error);
    /* A bad pattern is refused now, and not once a turn has been paid for. */
    struct buf lines = {0};
    code = join_patterns(options.allow, &lines, error);
    buf_free(&lines);
    return code;
}

gw_code gw_sync_open(gw_view *view, const char *folder, const gw_sync_options *options,
                     gw_sync **sync, gw_error *error)
{
    *sync = NULL;
    gw_code code = loop_admit(view->client->loop, NULL, error);
    gw_sync *made = code ? NULL : calloc(1, sizeof *made);
    if (!made)
        return code ? code : fail_no_memory(error);
    made->view = view;
    if (!(code = configure(made, folder, options, error)) && !(code = take_turn(made, NULL, error)))
        *sync = made;
    else
        gw_sync_close(made);
    return code;
}

void gw_sync_close(gw_sync *sync)
{
    if (!sync || !loop_may_free(sync->view->client->loop, sync))
        return;
    free(sync->folder);
    string_list_free(&sync->exclude);
    string_list_free(&sync->include);
    string_list_free(&sync->private_files);
    string_list_free(&sync->allow);
    string_list_free(&sync->guard);
    gw_project_close(sync->project);
    buf_free(&sync->directory);
    report_free(&sync->report);
    free(sync);
}

const char *gw_sync_folder(const gw_sync *sync)
{
    return sync->folder;
}

const char *gw_sync_directory(const gw_sync *sync)
{
    return buf_text(&sync->directory);
}
