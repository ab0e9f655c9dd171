#include "host/sandbox/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/core/loop.h"
#include "host/core/text.h"
#include "protocol/disk/disk.h"

#define RECORD_MAX   (16 * MIB)
#define NAME_LEN_MAX 63
#define SPARE_LEN    16

static bool is_name(const char *name)
{
    return text_is_made_of(name, TEXT_ALNUM "-") && *name != '-' && strlen(name) <= NAME_LEN_MAX;
}

gw_code store_check_name(const char *name, gw_error *error)
{
    if (is_name(name))
        return GW_OK;
    return fail(error, GW_ERR_INVALID,
                "\"%.80s\" cannot be a sandbox's name: use up to %d letters, digits and hyphens, "
                "and do not start with a hyphen",
                text_or(name, ""), NAME_LEN_MAX);
}

gw_code store_path(const char *home, const char *name, const char *file, char path[PATH_MAX],
                   gw_error *error)
{
    if (!home)
        return fail(error, GW_ERR_INVALID,
                    "there is nowhere to save sandboxes' names; set GANGWAY_HOME or HOME");
    if (snprintf(path, PATH_MAX, "%s/sandboxes/%s%s%s", home, name, *file ? "/" : "", file) >=
        PATH_MAX)
        return fail(error, GW_ERR_INVALID, "GANGWAY_HOME is too long a path");
    return GW_OK;
}

/* A folder's name that no sandbox can have, for one that is on its way in or out. */
static gw_code spare_name(char name[SPARE_LEN + 2], gw_error *error)
{
    name[0] = '.';
    return random_hex(name + 1, SPARE_LEN, error);
}

gw_code replace_file(const char *path, const void *data, size_t len, mode_t mode, gw_error *error)
{
    char suffix[SPARE_LEN + 2], draft[PATH_MAX + sizeof suffix];
    gw_code code = spare_name(suffix, error);
    if (code)
        return code;
    (void)snprintf(draft, sizeof draft, "%s%s", path, suffix);

    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_errno(error, errno, "cannot write %s", path);
    int trouble = write_all(fd, data, len) ? 0 : errno;
    if (close(fd) != 0 && !trouble)
        trouble = errno;
    if (!trouble && rename(draft, path) != 0)
        trouble = errno;
    if (!trouble)
        return GW_OK;
    unlink(draft);
    return fail_errno(error, trouble, "cannot write %s", path);
}

/* Follows no link and leaves no device, since a local sandbox's jobs made some of this. */
static bool remove_tree(int parent, const char *name, dev_t device)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (!S_ISDIR(status.st_mode))
        return unlinkat(parent, name, 0) == 0;
    if (status.st_dev != device)
        return false;

    (void)fchmodat(parent, name, S_IRWXU, 0); /* package caches are often read-only */
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_tree(fd, entry->d_name, device);
    closedir(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

static bool remove_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && remove_tree(AT_FDCWD, path, status.st_dev);
}

static gw_code make_folders(char *path, gw_error *error)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU); /* the last one says what is wrong */
        *slash = '/';
    }
    if (mkdir(path, S_IRWXU) != 0)
        return fail_errno(error, errno, "GANGWAY_HOME must be writable, but %s cannot be made",
                          path);
    return GW_OK;
}

static gw_code write_record(const char *home, const char *folder, const struct saved *saved,
                            gw_error *error)
{
    char path[PATH_MAX];
    struct buf text = {0};
    saved_write(saved, &text);
    gw_code code =
        text.failed ? fail_no_memory(error) : store_path(home, folder, RECORD_FILE, path, error);
    if (!code)
        code = replace_file(path, text.data, text.len, S_IRUSR | S_IWUSR, error);
    buf_free(&text);
    return code;
}

static gw_code claim(const char *draft, const char *path, const char *name, gw_error *error)
{
    if (rename(draft, path) == 0)
        return GW_OK;
    if (errno != EEXIST && errno != ENOTEMPTY)
        return fail_errno(error, errno, "cannot make %s", path);
    return fail(error, GW_ERR_EXISTS,
                "a sandbox named %s already exists; choose another name, or `gangway destroy %s`",
                name, name);
}

gw_code store_add(const char *home, const struct saved *saved, gw_error *error)
{
    char spare[SPARE_LEN + 2], draft[PATH_MAX], path[PATH_MAX];
    gw_code code;
    if ((code = spare_name(spare, error)) || (code = store_path(home, spare, "", draft, error)) ||
        (code = store_path(home, saved->name, "", path, error)) ||
        (code = make_folders(draft, error)))
        return code;
    if ((code = write_record(home, spare, saved, error)) ||
        (code = claim(draft, path, saved->name, error)))
        remove_folder(draft);
    return code;
}

static gw_code read_file(const char *path, struct buf *text, gw_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, errno, "cannot read %s", path);
    char chunk[4096];
    ssize_t len;
    while ((len = read(fd, chunk, sizeof chunk)) > 0 && buf_add(text, chunk, (size_t)len))
        continue;
    int trouble = len < 0 ? errno : text->failed ? EFBIG : 0;
    close(fd);
    return trouble ? fail_errno(error, trouble, "cannot read %s", path) : GW_OK;
}

gw_code store_load(const char *home, const char *name, struct saved *saved, gw_error *error)
{
    char path[PATH_MAX];
    struct buf text = {.max = RECORD_MAX};
    gw_error cause;
    gw_code code = store_path(home, name, RECORD_FILE, path, error);
    if (!code)
        code = read_file(path, &text, error);
    if (!code && saved_read(saved, buf_text(&text), text.len, &cause))
        code = fail(error, cause.code, "cannot use %s: %s", path, cause.message);
    /* The folder says what the name is, even if someone has renamed it. */
    if (!code && !text_set(&saved->name, name))
        code = fail_no_memory(error);
    buf_free(&text);
    return code;
}

static gw_code is_current(const char *home, const struct saved *saved, bool *current,
                          gw_error *error)
{
    struct saved stored = {0};
    gw_code code = store_load(home, saved->name, &stored, error);
    *current = !code && strcmp(stored.tag, saved->tag) == 0;
    saved_free(&stored);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

gw_code store_update(const char *home, const struct saved *saved, gw_error *error)
{
    bool current;
    gw_code code = is_current(home, saved, &current, error);
    if (current)
        code = write_record(home, saved->name, saved, error);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

gw_code store_remove(const char *home, const struct saved *saved, gw_error *error)
{
    char spare[SPARE_LEN + 2], path[PATH_MAX], removed[PATH_MAX];
    bool current;
    gw_code code = is_current(home, saved, &current, error);
    if (!current || (code = spare_name(spare, error)) ||
        (code = store_path(home, spare, "", removed, error)) ||
        (code = store_path(home, saved->name, "", path, error)))
        return code;
    if (rename(path, removed) != 0)
        return errno == ENOENT ? GW_OK : fail_errno(error, errno, "cannot remove %s", path);
    if (!remove_folder(removed))
        return fail(error, GW_ERR_IO, "%s is forgotten, but some of its files remain in %s",
                    saved->name, removed);
    return GW_OK;
}

gw_code store_names(const char *home, char ***names, gw_error *error)
{
    char path[PATH_MAX];
    gw_code code = store_path(home, "", "", path, error);
    if (code)
        return code;
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? GW_OK : fail_errno(error, errno, "cannot read %s", path);
    for (const struct dirent *entry; !code && (entry = readdir(folder));)
        if (is_name(entry->d_name) && !texts_add(names, "%s", entry->d_name))
            code = fail_no_memory(error);
    closedir(folder);
    return code;
}
