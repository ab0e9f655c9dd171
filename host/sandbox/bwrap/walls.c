#include "host/sandbox/bwrap/walls.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/cache.h"
#include "host/sandbox/network.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/walk.h"

#define SETTINGS "/etc"
#define RESOLVER SETTINGS "/resolv.conf"

/* No /var, /run or /opt: that is where sockets and other people's data lie. */
static const char *const system_paths[] = {"/usr",    "/bin",   "/sbin",
                                           "/lib",    "/lib32", "/lib64",
                                           "/libx32", SETTINGS, "/sys/devices/system/cpu"};

static const char *const namespaces[] = {
    "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
    "--cap-drop",     "ALL",           "--new-session", "--as-pid-1",    NULL};

/* One thing in the box's tree. */
struct layer {
    enum layer_kind { LAYER_READ, LAYER_WRITE, LAYER_SYMLINK, LAYER_EMPTY } kind;
    const char *source, *place;
    size_t order;
};

struct walls {
    const gw_sandbox *sandbox;
    char store[PATH_MAX];     /* GANGWAY_HOME */
    char clis[PATH_MAX];      /* or "", if there is no cache */
    struct buf layers;        /* an array */
    struct string_list texts; /* which the layers point into */
};

static struct layer *layer_at(const struct walls *walls, size_t index)
{
    return (struct layer *)(void *)walls->layers.data + index;
}

static size_t layer_count(const struct walls *walls)
{
    return walls->layers.len / sizeof(struct layer);
}

static void add(struct walls *walls, enum layer_kind kind, const char *source, const char *place)
{
    struct layer layer = {kind, string_list_add(&walls->texts, source),
                          string_list_add(&walls->texts, place), layer_count(walls)};
    if (place && !walls->texts.failed)
        buf_add(&walls->layers, &layer, sizeof layer);
}

/* Adds it, but with nothing to see in `secret` if that lies in it. */
static void add_without(struct walls *walls, struct mount mount, const char *const *secrets)
{
    add(walls, mount.is_writable ? LAYER_WRITE : LAYER_READ, mount.source, mount.place);
    for (const char *rest; *secrets; secrets++)
        if ((rest = path_below(*secrets, mount.source)) && *rest)
            add(walls, LAYER_EMPTY, NULL,
                string_list_printf(&walls->texts, "%s%s", mount.place, rest));
}

/* ---- The system ---- */

/* Root, or a member of some group, can read more there than is the box's business. */
static enum walk_verdict hide_if_private(void *user, const struct sighting *sighting)
{
    struct walls *walls = user;
    mode_t mode = sighting->status->st_mode;
    bool is_folder = S_ISDIR(mode), is_channel = S_ISSOCK(mode) || S_ISFIFO(mode);
    if (!is_channel && mode & (is_folder ? S_IXOTH : S_IROTH))
        return WALK_ON;
    if (is_channel || faccessat(sighting->parent, sighting->name, is_folder ? X_OK : R_OK, 0) == 0)
        add(walls, is_folder ? LAYER_EMPTY : LAYER_READ, "/dev/null",
            string_list_printf(&walls->texts, SETTINGS "/%s", sighting->entry.path));
    return WALK_PAST;
}

static gw_code add_system(struct walls *walls, gw_error *error)
{
    char home[PATH_MAX], real[PATH_MAX];
    const char *secrets[] = {walls->store, realpath(text_or(getenv("HOME"), ""), home), NULL};
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        const char *path = system_paths[i];
        if (!realpath(path, real))
            continue;
        if (strcmp(real, path) != 0 && path_below(real, "/usr"))
            add(walls, LAYER_SYMLINK, real, path);
        else
            add_without(walls, (struct mount){real, path, false}, secrets);
    }
    if (!network_is_closed(walls->sandbox->saved.network) && realpath(RESOLVER, real) &&
        !path_below(real, SETTINGS))
        add(walls, LAYER_READ, real, real);

    struct walk walk = {.top = SETTINGS,
                        .lenient = true,
                        .drafts = DRAFTS_SHOWN,
                        .visit = hide_if_private,
                        .user = walls};
    struct fault fault = {0};
    return walk_tree(&walk, &fault) ? GW_OK : fail_with_fault(error, &fault);
}

/* ---- Its own folders, and the caller's ---- */

static gw_code add_own(struct walls *walls, const char *folder, gw_error *error)
{
    const struct mount own[] = {
        {BIN_FOLDER, BOX_BIN, false},
        {"bridge", BOX_STATE, true},
        {"tmp", "/tmp", true},
        {"home", walls->sandbox->saved.home, true},
    };
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        const char *source = string_list_printf(&walls->texts, "%s/%s", folder, own[i].source);
        if (source && mkdir(source, S_IRWXU) != 0 && errno != EEXIST)
            return fail_errno(error, errno, "cannot make %s", source);
        add(walls, own[i].is_writable ? LAYER_WRITE : LAYER_READ, source, own[i].place);
    }
    add(walls, LAYER_SYMLINK, "/tmp", "/var/tmp");
    if (*walls->clis)
        add(walls, LAYER_READ, walls->clis, SHARED_CLIS);
    return GW_OK;
}

/* This machine runs programs from the store, and other boxes do from the cache. */
static gw_code check_mount(const struct walls *walls, struct mount mount, gw_error *error)
{
    char real[PATH_MAX];
    if (!realpath(mount.source, real))
        return fail_errno(error, errno, "cannot mount %s", mount.source);
    if (strcmp(real, mount.source) != 0)
        return fail(error, GW_ERR_NOT_ALLOWED, "will not mount %s, which now leads to %s",
                    mount.source, real);
    if (path_below(real, walls->store) || (mount.is_writable && path_below(walls->store, real)))
        return fail(
            error, GW_ERR_NOT_ALLOWED,
            "will not mount %s, by which the sandbox could %s GANGWAY_HOME (%s); name another "
            "folder, or move that",
            real, mount.is_writable ? "change" : "read", walls->store);
    if (mount.is_writable && *walls->clis &&
        (path_below(walls->clis, real) || path_below(real, walls->clis)))
        return fail(
            error, GW_ERR_NOT_ALLOWED,
            "will not mount %s, by which the sandbox could change the CLIs that all sandboxes "
            "share (%s); name another folder, or set XDG_CACHE_HOME",
            real, walls->clis);
    return GW_OK;
}

static gw_code add_mounts(struct walls *walls, gw_error *error)
{
    const struct saved *saved = &walls->sandbox->saved;
    gw_code code = GW_OK;
    for (size_t i = 0; i < mounts_count(saved) && !code; i++)
        if (!(code = check_mount(walls, mounts_get(saved, i), error)))
            add_without(walls, mounts_get(saved, i), (const char *[]){walls->store, NULL});
    return code;
}

/* ---- In order ---- */

/* A folder comes before what lies in it, and of two in one place the later is seen. */
static int compare_layers(const void *left, const void *right)
{
    const struct layer *a = left, *b = right;
    size_t a_len = strlen(a->place), b_len = strlen(b->place);
    return a_len != b_len ? (a_len > b_len) - (a_len < b_len) : a->order > b->order ? 1 : -1;
}

/* Bubblewrap makes the folders that lead to a place, and the box may have left a symlink there. */
static gw_code check_place(const struct walls *walls, size_t index, gw_error *error)
{
    const char *place = layer_at(walls, index)->place, *rest = NULL;
    while (index > 0 && !rest)
        rest = path_below(place, layer_at(walls, --index)->place);
    const struct layer *around = layer_at(walls, index);
    char path[PATH_MAX];
    struct stat status;
    for (size_t len = 0; rest && around->kind == LAYER_WRITE && rest[len];) {
        len += 1 + strcspn(rest + len + 1, "/");
        if (snprintf(path, sizeof path, "%s%.*s", around->source, (int)len, rest) >= PATH_MAX)
            return fail_errno(error, ENAMETOOLONG, "cannot mount on %.300s", place);
        if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
            return fail(
                error, GW_ERR_NOT_ALLOWED,
                "will not mount on %s, since %s is a symlink that the sandbox could have made",
                place, path);
    }
    return GW_OK;
}

static void put_layer(struct string_list *argv, const struct layer *layer)
{
    static const char *const options[] = {[LAYER_READ] = "--ro-bind",
                                          [LAYER_WRITE] = "--bind",
                                          [LAYER_SYMLINK] = "--symlink",
                                          [LAYER_EMPTY] = "--tmpfs"};
    string_list_add(argv, options[layer->kind]);
    string_list_add(argv, layer->kind == LAYER_EMPTY ? NULL : layer->source);
    string_list_add(argv, layer->place);
}

static gw_code put_layers(struct string_list *argv, struct walls *walls, gw_error *error)
{
    const struct saved *saved = &walls->sandbox->saved;
    if (walls->layers.failed || walls->texts.failed)
        return fail_no_memory(error);
    qsort(walls->layers.data, layer_count(walls), sizeof(struct layer), compare_layers);
    string_list_add_all(argv, namespaces);
    if (network_is_closed(saved->network))
        string_list_add(argv, "--unshare-net");
    gw_code code = GW_OK;
    for (size_t i = 0; i < layer_count(walls) && !(code = check_place(walls, i, error)); i++)
        put_layer(argv, layer_at(walls, i));
    const char *last[] = {"--proc", "/proc",   "--dev",          "/dev", "--remount-ro",
                          "/",      "--chdir", saved->directory, NULL};
    return string_list_add_all(argv, last) ? code : fail_no_memory(error);
}

gw_code walls_put(struct string_list *argv, const gw_sandbox *sandbox, const char *folder,
                  gw_error *error)
{
    struct walls walls = {.sandbox = sandbox};
    if (!realpath(sandbox->provider->home, walls.store))
        return fail_errno(error, errno, "cannot use %s", sandbox->provider->home);
    if (cache_folder(CACHED_CLIS, walls.clis, NULL)) /* it is missed only when an agent starts */
        *walls.clis = '\0';
    gw_code code;
    if (!(code = add_system(&walls, error)) && !(code = add_own(&walls, folder, error)) &&
        !(code = add_mounts(&walls, error)))
        code = put_layers(argv, &walls, error);
    buf_free(&walls.layers);
    string_list_free(&walls.texts);
    return code;
}
