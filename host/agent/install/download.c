#include "host/agent/install/download.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/child.h"
#include "host/core/http.h"
#include "host/core/sha512.h"
#include "host/core/text.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"

#define REGISTRY_VARIABLE "GANGWAY_NPM_REGISTRY"
#define TARBALL_MAX       (512 * MIB)
#define STALL_S           60L
#define REDIRECTS_MAX     5L
#define NPM_TIMEOUT_MS    (20 * MINUTE_MS)
#define NO_SUCH_PROGRAM   127

extern char **environ;

/* ---- From a registry that is named ---- */

struct download {
    struct transfer transfer;
    int fd, write_error;
    uint64_t size;
    bool is_done;
    CURLcode result;
};

static size_t take_bytes(char *data, size_t size, size_t count, void *user)
{
    struct download *download = user;
    if ((download->size += size * count) > TARBALL_MAX)
        download->write_error = EFBIG;
    else if (!write_all(download->fd, data, size * count))
        download->write_error = errno;
    return download->write_error ? 0 : size * count;
}

static void on_done(struct transfer *transfer, CURLcode result)
{
    struct download *download = CONTAINER_OF(transfer, struct download, transfer);
    download->result = result;
    download->is_done = true;
}

static bool is_done(void *download)
{
    return ((struct download *)download)->is_done;
}

static bool configure(struct download *download)
{
    CURL *easy = download->transfer.easy;
    return !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, download) &&
           !curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_MAXREDIRS, REDIRECTS_MAX) &&
           !curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, STALL_S);
}

/* The URL may hold a password, so no error quotes it. */
static gw_code save_url(struct download *download, gw_loop *loop, const char *url, gw_error *error)
{
    gw_code code = transfer_init(&download->transfer, loop, url, NULL);
    if (code == GW_ERR_INVALID)
        return fail(error, code,
                    REGISTRY_VARIABLE " must be a URL that starts with https:// or http://");
    if (code || !configure(download))
        return fail_no_memory(error);
    if ((code = transfer_start(&download->transfer, on_done, error)) ||
        (code = loop_wait(loop, is_done, download, GW_FOREVER, error)))
        return code;
    if (download->write_error)
        return fail_errno(error, download->write_error, "cannot save it in the cache");
    if (download->result)
        return fail(error, GW_ERR_UNREACHABLE, "the registry in " REGISTRY_VARIABLE " failed: %s",
                    transfer_explain(&download->transfer, download->result));
    return GW_OK;
}

static gw_code from_registry(gw_loop *loop, const struct pin *pin, const char *registry,
                             const char *file, gw_error *error)
{
    struct download download = {.fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (download.fd < 0)
        return fail_errno(error, errno, "cannot make %s", file);
    const char *slash = registry[strlen(registry) - 1] == '/' ? "" : "/";
    char *url = NULL;
    gw_code code =
        text_printf(&url, "%s%s%s/-/%s.tgz", registry, slash, pin->source->name, pin->stem)
            ? save_url(&download, loop, url, error)
            : fail_no_memory(error);
    transfer_end(&download.transfer);
    close(download.fd);
    free(url);
    return code;
}

/* ---- By npm, which knows the user's registry, login and proxy ---- */

/* With a prefix it reads no project's .npmrc, and with that cache it keeps no second copy. */
static const char pack_script[] =
    "npm pack --prefix . --cache cache --ignore-scripts --loglevel error --no-update-notifier \\\n"
    "  --fetch-retry-mintimeout 1000 --fetch-retry-maxtimeout 5000 \"$0\" && mv ./*.tgz " TARBALL;

static gw_code by_npm(gw_loop *loop, const struct pin *pin, const char *folder, gw_error *error)
{
    struct child child = {.title = "npm", .timeout_ms = NPM_TIMEOUT_MS, .cancellable = true};
    const char *name = strchr(pin->package, ':') + 1;
    gw_code code =
        child_run(&child, loop, folder, (const char *[]){"/bin/sh", "-c", pack_script, name, NULL},
                  (const char *const *)environ, error);
    if (!code && child.status == NO_SUCH_PROGRAM)
        code = fail(error, GW_ERR_NOT_FOUND,
                    "it has no npm; install that, or set " REGISTRY_VARIABLE
                    " to the URL of an npm registry");
    else if (!code && child.status != 0)
        code = fail(error, GW_ERR_UNREACHABLE, "`npm pack %s` failed:\n%.600s", name,
                    buf_text(&child.output));
    buf_free(&child.output);
    return code;
}

/* ---- Checking ---- */

static gw_code digest_file(gw_loop *loop, const char *file, uint8_t digest[SHA512_LEN],
                           gw_error *error)
{
    struct sha512 hash;
    sha512_init(&hash);
    int fd = open(file, OPEN_TO_READ);
    ssize_t len = -1;
    gw_code code = GW_AGAIN;
    while (fd >= 0 && code == GW_AGAIN &&
           (len = read_some(fd, loop->inbox, sizeof loop->inbox)) > 0) {
        sha512_add(&hash, loop->inbox, (size_t)len);
        code = loop_wait(loop, NULL, NULL, 0, error);
    }
    close_fd(&fd);
    sha512_finish(&hash, digest);
    return len < 0 ? fail_errno(error, errno, "cannot read %s", file) : len ? code : GW_OK;
}

static gw_code check_integrity(gw_loop *loop, const struct pin *pin, const char *file,
                               gw_error *error)
{
    uint8_t digest[SHA512_LEN];
    struct buf integrity = {0};
    gw_code code = digest_file(loop, file, digest, error);
    if (code)
        return code;
    if (!buf_add_text(&integrity, "sha512-") || !base64_encode(&integrity, digest, sizeof digest))
        code = fail_no_memory(error);
    else if (strcmp(integrity.data, pin->source->integrity) != 0)
        code = fail(error, GW_ERR_INVALID,
                    "what the registry sent is not the pinned package, and was thrown away: its "
                    "hash is %s, and should be %s",
                    integrity.data, pin->source->integrity);
    buf_free(&integrity);
    return code;
}

gw_code download_package(gw_loop *loop, const struct pin *pin, const char *folder, gw_error *error)
{
    const char *registry = text_or(getenv(REGISTRY_VARIABLE), NULL);
    char *file = NULL;
    gw_code code = !text_printf(&file, "%s/" TARBALL, folder) ? fail_no_memory(error)
                   : registry ? from_registry(loop, pin, registry, file, error)
                              : by_npm(loop, pin, folder, error);
    if (!code)
        code = check_integrity(loop, pin, file, error);
    free(file);
    return code;
}
