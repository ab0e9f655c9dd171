#include "host/agent/install/supply.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/agent/install/download.h"
#include "host/core/cache.h"
#include "host/core/child.h"
#include "host/core/lock.h"
#include "host/core/text.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"

#define UNPACK_TIMEOUT_MS (10 * MINUTE_MS)

extern char **environ;

/* ---- The cache ---- */

/* What is in the cache is trusted to be whole, so it is flushed before it gets its name there. */
static const char unpack_script[] =
    "tar -xzof " TARBALL " && find package -type f -exec sync {} + && mv package \"$0\"";

static gw_code unpack(gw_loop *loop, const char *draft, const char *package, gw_error *error)
{
    struct child child = {.title = "tar", .timeout_ms = UNPACK_TIMEOUT_MS, .cancellable = true};
    const char *argv[] = {"/bin/sh", "-c", unpack_script, package, NULL};
    gw_code code = child_run(&child, loop, draft, argv, (const char *const *)environ, error);
    if (!code && child.status != 0)
        code = fail(error, GW_ERR_IO, "cannot unpack it in %s: %.600s", draft,
                    buf_text(&child.output));
    buf_free(&child.output);
    return code;
}

static bool is_whole(const struct pin *pin, const char *package)
{
    int folder = open(package, OPEN_DIRECTORY);
    bool has_program = folder >= 0 && faccessat(folder, pin->source->program, X_OK, 0) == 0;
    close_fd(&folder);
    return has_program;
}

/* A process that was killed may have left a draft, and a cleaner of caches a part of the package.
 */
static gw_code fetch(gw_loop *loop, const struct pin *pin, const char *draft, const char *package,
                     gw_error *error)
{
    remove_own_tree(package, &(struct fault){0});
    remove_own_tree(draft, &(struct fault){0});
    if (mkdir(draft, S_IRWXU) != 0)
        return fail_errno(error, errno, "cannot make %s", draft);
    loop_log(loop, GW_LOG_INFO, "installing %s %s: downloading it once, to %s", pin->title,
             pin->version, package);
    gw_code code = download_package(loop, pin, draft, error);
    if (!code)
        code = unpack(loop, draft, package, error);
    remove_own_tree(draft, &(struct fault){0});
    return code;
}

static gw_code fetch_in_turn(gw_loop *loop, const struct pin *pin, const char *package,
                             gw_error *error)
{
    char drafts[PATH_MAX], *draft = NULL;
    int lock = -1;
    gw_code code = cache_folder("downloads", drafts, error);
    if (!code && !text_printf(&draft, "%s/%s", drafts, pin->stem))
        code = fail_no_memory(error);
    if (!code)
        code = lock_folder(loop, drafts, "waiting for another download", &lock, error);
    if (!code && !is_whole(pin, package))
        code = fetch(loop, pin, draft, package, error);
    close_fd(&lock);
    free(draft);
    return code;
}

static gw_code find_in_cache(gw_loop *loop, const struct pin *pin, char **package, gw_error *error)
{
    char clis[PATH_MAX];
    gw_error cause;
    gw_code code = cache_folder(CACHED_CLIS, clis, &cause);
    if (!code && !text_printf(package, "%s/%s", clis, pin->stem))
        code = fail_no_memory(&cause);
    if (!code && !is_whole(pin, *package))
        code = fetch_in_turn(loop, pin, *package, &cause);
    if (!code || code == GW_ERR_CANCELLED || code == GW_ERR_NO_MEMORY)
        return code ? fail_as(error, &cause) : GW_OK;
    return fail(error, GW_ERR_SETUP, "this machine could not fetch %s %s for the sandbox: %s",
                pin->title, pin->version, cause.message);
}

/* ---- The sandbox ---- */

/* A copy that was cut short is finished by the next, and two at once write the same files. */
static gw_code send_copy(gw_client *client, const struct pin *pin, const char *package,
                         const char *path, gw_error *error)
{
    const gw_copy_options options = {.size = sizeof options, .flags = GW_COPY_SYNC};
    loop_log(client->loop, GW_LOG_INFO, "installing %s %s: sending it from this machine",
             pin->title, pin->version);
    return gw_upload(gw_client_view(client), package, path, &options, error);
}

gw_code supply(gw_client *client, const struct pin *pin, const char *folder, char **path,
               gw_error *error)
{
    char *package = NULL;
    gw_file_info *shared = NULL;
    gw_code code = find_in_cache(client->loop, pin, &package, error);
    if (!code)
        code = text_printf(path, SHARED_CLIS "/%s", pin->stem)
                   ? gw_file_stat(gw_client_view(client), *path, 0, &shared, error)
                   : fail_no_memory(error);
    if (code == GW_ERR_NOT_FOUND || code == GW_ERR_NOT_ALLOWED)
        code = text_printf(path, "%s.supplied", folder)
                   ? send_copy(client, pin, package, *path, error)
                   : fail_no_memory(error);
    gw_file_info_free(shared);
    free(package);
    return code;
}
