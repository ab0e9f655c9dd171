/* Operations on one name: describing, listing, and making. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/files/operations.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define PAGE_BYTES (1 * MIB)

static void put_status(struct buf *out, int directory, const char *name, const struct stat *status)
{
    json_put_text(out, "type", entry_type_name(entry_type_of(status->st_mode)));
    json_put_u64(out, "mode", status->st_mode & MODE_BITS);
    json_put_u64(out, "uid", status->st_uid);
    json_put_u64(out, "gid", status->st_gid);
    json_put_i64(out, "size", status->st_size);
    json_put_i64(out, "mtime", status->st_mtim.tv_sec);
    json_put_i64(out, "mtime_ns", status->st_mtim.tv_nsec);
    char target[ENTRY_TARGET_MAX];
    ssize_t len =
        S_ISLNK(status->st_mode) ? readlinkat(directory, name, target, sizeof target) : -1;
    if (len >= 0)
        json_put_bytes(out, "target", target, (size_t)len);
}

bool fs_stat(struct file_task *task, struct json args)
{
    const char *path;
    bool follow = false;
    if (!arg_path(args, "path", &path, task->fault) ||
        !arg_bool(args, "follow", &follow, task->fault))
        return false;
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return fault_set_errno(task->fault, errno, "cannot look at %s", path);
    put_status(&task->reply, AT_FDCWD, path, &status);
    return true;
}

/* `more` stays set if the page filled up first. */
static bool put_page(struct buf *out, DIR *directory, uint64_t limit, bool *more)
{
    while (limit > 0 && out->len < PAGE_BYTES) {
        errno = 0;
        const struct dirent *item = readdir(directory);
        if (!item) {
            *more = false;
            return errno == 0;
        }
        struct stat status;
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        if (fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno != ENOENT)
                return false;
            continue;
        }
        json_open_object(out, NULL);
        json_put_bytes_text(out, "name", item->d_name);
        put_status(out, dirfd(directory), item->d_name, &status);
        json_close_object(out);
        limit--;
    }
    return true;
}

/* The cursor is the file system's own position, which on Linux outlives the descriptor. So the
 * bridge keeps nothing between pages. */
bool fs_list(struct file_task *task, struct json args)
{
    const char *path, *cursor = "0";
    uint64_t limit = 0;
    if (!arg_path(args, "path", &path, task->fault) ||
        !arg_string(args, "cursor", &cursor, task->fault) ||
        !arg_u64(args, "limit", UINT64_MAX, &limit, task->fault))
        return false;
    char *end;
    long position = strtol(cursor, &end, 10);
    if (end == cursor || *end)
        return fault_set(task->fault, FAULT_INVALID, "\"cursor\" is not one that a page gave");
    DIR *directory = opendir(path);
    if (!directory)
        return fault_set_errno(task->fault, errno, "cannot list %s", path);
    seekdir(directory, position);

    bool more = true;
    json_open_array(&task->reply, "entries");
    bool ok = put_page(&task->reply, directory, limit ? limit : UINT64_MAX, &more) ||
              fault_set_errno(task->fault, errno, "cannot list %s", path);
    json_close_array(&task->reply);
    char next[24];
    (void)snprintf(next, sizeof next, "%ld", telldir(directory));
    json_put_text(&task->reply, "cursor", more ? next : NULL);
    closedir(directory);
    return ok;
}

bool fs_mkdir(struct file_task *task, struct json args)
{
    const char *path;
    bool exclusive = false;
    if (!arg_path(args, "path", &path, task->fault) ||
        !arg_bool(args, "exclusive", &exclusive, task->fault) || !make_parents(path, task->fault))
        return false;
    if (mkdir(path, 0777) == 0)
        return true;
    int error = errno;
    struct stat status;
    return (error == EEXIST && !exclusive && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
           fault_set_errno(task->fault, error, "cannot make the directory %s", path);
}

bool fs_chmod(struct file_task *task, struct json args)
{
    const char *path;
    uint64_t mode = 0;
    return arg_path(args, "path", &path, task->fault) && arg_required(args, "mode", task->fault) &&
           arg_u64(args, "mode", MODE_BITS, &mode, task->fault) &&
           (chmod(path, (mode_t)mode) == 0 ||
            fault_set_errno(task->fault, errno, "cannot set the mode of %s", path));
}

bool fs_symlink(struct file_task *task, struct json args)
{
    const char *path, *target;
    return arg_path(args, "path", &path, task->fault) &&
           arg_path(args, "target", &target, task->fault) && make_parents(path, task->fault) &&
           (symlink(target, path) == 0 ||
            fault_set_errno(task->fault, errno, "cannot make the symlink %s", path));
}
