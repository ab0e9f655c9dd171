#include "host/sandbox/bwrap/mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MOUNTS_MAX 256
#define SPARE_HOME BOX_OWN "/home"

/* Each is saved as three words. */
enum { WORD_ACCESS, WORD_SOURCE, WORD_PLACE, WORD_COUNT };

size_t mounts_count(const struct saved *saved)
{
    return saved->mounts.count / WORD_COUNT;
}

struct mount mounts_get(const struct saved *saved, size_t index)
{
    char *const *words = saved->mounts.items + index * WORD_COUNT;
    return (struct mount){words[WORD_SOURCE], words[WORD_PLACE],
                          strcmp(words[WORD_ACCESS], "rw") == 0};
}

bool mounts_are_complete(const struct saved *saved)
{
    return saved->mounts.count % WORD_COUNT == 0 && saved->home && saved->directory;
}

const char *path_below(const char *path, const char *top)
{
    size_t len = strcmp(top, "/") == 0 ? 0 : strlen(top);
    return strncmp(path, top, len) == 0 && (!path[len] || path[len] == '/') ? path + len : NULL;
}

/* Absolute, and with nothing such as ".." or "//" to be resolved. */
static bool is_plain(const char *path)
{
    size_t len = strlen(path);
    return *path == '/' && path[len - 1] != '/' && !strstr(path, "//") && !strstr(path, "/./") &&
           !strstr(path, "/..") && strcmp(path + len - strlen("/."), "/.") != 0;
}

static bool is_reserved(const char *place)
{
    return path_below(BOX_OWN, place) || path_below(place, BOX_OWN) || path_below(place, "/proc") ||
           path_below(place, "/dev");
}

static bool is_covered(const struct saved *saved, const char *place)
{
    for (size_t i = 0; i < mounts_count(saved); i++)
        if (path_below(place, mounts_get(saved, i).place))
            return true;
    return false;
}

/* A path keeps the name that it was given, so that a symlink such as ~/.gitconfig is found. */
static gw_code add_mount(struct saved *saved, const char *path, bool is_writable, gw_error *error)
{
    char source[PATH_MAX];
    if (!realpath(path, source))
        return fail_errno(error, errno, "cannot mount \"%.300s\"", path);
    const char *place = is_plain(path) ? path : source;
    if (is_reserved(place))
        return fail(error, GW_ERR_INVALID,
                    "cannot mount %s: the sandbox has its own /proc, /dev and " BOX_OWN, place);
    if (mounts_count(saved) == MOUNTS_MAX)
        return fail(error, GW_ERR_LIMIT, "a sandbox can have at most %d mounts", MOUNTS_MAX);
    const char *words[] = {is_writable ? "rw" : "ro", source, place, NULL};
    return string_list_add_all(&saved->mounts, words) ? GW_OK : fail_no_memory(error);
}

static gw_code read_mount(struct saved *saved, const char *given, gw_error *error)
{
    const char *colon = strrchr(given, ':');
    bool is_writable = colon && strcmp(colon, ":rw") == 0;
    size_t len = is_writable || (colon && strcmp(colon, ":ro") == 0) ? (size_t)(colon - given)
                                                                     : strlen(given);
    while (len > 1 && given[len - 1] == '/')
        len--;
    char *path = strndup(given, len);
    if (!path)
        return fail_no_memory(error);
    gw_code code = add_mount(saved, path, is_writable, error);
    if (code == GW_ERR_NOT_FOUND && strchr(path, ':'))
        fail(
            error, code,
            "there is no \"%.300s\" to mount; gw_sandbox_options.mounts takes PATH or PATH:rw, and "
            "the sandbox sees it under the same name",
            path);
    free(path);
    return code;
}

/* Where the user's own is, so that what is mounted from there lies where programs look for it. */
static const char *choose_home(const struct saved *saved, const char *const *env)
{
    const char *home = text_or(getenv("HOME"), SPARE_HOME);
    for (; env && *env; env++)
        if (text_starts(*env, "HOME="))
            home = text_or(*env + strlen("HOME="), SPARE_HOME);
    return is_plain(home) && !is_reserved(home) && !is_covered(saved, home) ? home : SPARE_HOME;
}

/* One of this machine, and so a mount too, unless it lies in one. */
static gw_code note_directory(struct saved *saved, const char *wanted, gw_error *error)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(wanted, real) || stat(real, &status) != 0)
        return fail_errno(error, errno, "cannot use %s as the working directory", wanted);
    if (!S_ISDIR(status.st_mode))
        return fail_errno(error, ENOTDIR, "cannot use %s as the working directory", wanted);
    if (!text_set(&saved->directory, is_plain(wanted) ? wanted : real))
        return fail_no_memory(error);
    return is_covered(saved, saved->directory) ? GW_OK
                                               : add_mount(saved, saved->directory, true, error);
}

gw_code mounts_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    gw_code code = GW_OK;
    for (const char *const *given = options->mounts; given && *given && !code; given++)
        code = read_mount(saved, *given, error);
    if (code || (options->directory && (code = note_directory(saved, options->directory, error))))
        return code;
    bool has_memory = text_set(&saved->home, choose_home(saved, options->env)) &&
                      (saved->directory || text_set(&saved->directory, saved->home));
    return has_memory ? GW_OK : fail_no_memory(error);
}
