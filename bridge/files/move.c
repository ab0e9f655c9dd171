/* Removing and moving. A move between file systems is a copy and then a removal. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bridge/files/operations.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"
#include "protocol/disk/tree.h"
#include "protocol/disk/walk.h"

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#endif

/* Copies `path` without its last slashes, with which "link/" would mean what the link leads to. */
static bool name_itself(struct buf *out, const char *path, const char *verb, struct fault *fault)
{
    size_t len = strlen(path);
    while (len > 0 && path[len - 1] == '/')
        len--;
    if (!buf_add(out, path, len))
        return fault_set_errno(fault, ENOMEM, "cannot %s %s", verb, path);
    const char *name = path_name(buf_text(out));
    return (*name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) ||
           fault_set(fault, FAULT_INVALID,
                     "will not %s %.300s: name a directory by its own name, not as /, . or ..",
                     verb, path);
}

/* ---- Removing ---- */

static bool remove_path(const char *path, bool recursive, struct fault *fault)
{
    if (recursive)
        return remove_tree(path, fault);
    return remove(path) == 0 || fault_set_errno(fault, errno, "cannot remove %s", path);
}

bool fs_remove(struct file_task *task, struct json args)
{
    const char *given;
    bool recursive = false, missing_ok = false;
    struct buf path = {0};
    bool ok = arg_path(args, "path", &given, task->fault) &&
              arg_bool(args, "recursive", &recursive, task->fault) &&
              arg_bool(args, "missing_ok", &missing_ok, task->fault) &&
              name_itself(&path, given, "remove", task->fault) &&
              remove_path(path.data, recursive, task->fault);
    buf_free(&path);
    return ok || (missing_ok && fault_is(task->fault, FAULT_NOT_FOUND));
}

/* ---- Moving ---- */

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool copy_entry(struct tree *tree, const struct sighting *seen)
{
    struct entry entry = seen->entry;
    struct fault *fault = &tree->channel->fault;
    entry.action = ACTION_MAKE;
    if (entry.type == ENTRY_OTHER)
        return require_regular(seen->status, "move to another file system", seen->name, fault);
    if (entry.type != ENTRY_FILE)
        return tree_apply(tree, &entry);
    int fd = openat(seen->parent, seen->name, OPEN_TO_READ | O_NOFOLLOW);
    bool ok = fd >= 0 ? tree_copy_in(tree, &entry, fd)
                      : fault_set_errno(fault, errno, "cannot read %s", entry.path);
    close_fd(&fd);
    return ok;
}

static enum walk_verdict copy_seen(void *user, const struct sighting *seen)
{
    struct tree *tree = user;
    struct stat copy;
    if (seen->entry.type == ENTRY_DIRECTORY && fstat(tree->top, &copy) == 0 &&
        is_same_file(seen->status, &copy)) {
        fault_set(&tree->channel->fault, FAULT_INVALID, "cannot move a directory into itself");
        return WALK_STOP;
    }
    return copy_entry(tree, seen) ? WALK_ON : WALK_STOP;
}

static enum walk_verdict settle_seen(void *tree, const struct sighting *seen)
{
    struct entry entry = seen->entry;
    entry.action = ACTION_SETTLE;
    return tree_apply(tree, &entry) ? WALK_ON : WALK_STOP;
}

static bool copy_directory(struct file_task *task, const char *from, const char *to)
{
    if (rmdir(to) != 0 && errno != ENOENT) /* as a rename would, replace only an empty one */
        return fault_set_errno(task->fault, errno, "cannot move %s to %s", from, to);
    struct tree tree;
    struct walk walk = {.top = from, .visit = copy_seen, .leave = settle_seen, .user = &tree};
    bool ok = tree_open(&tree, to, TREE_CREATE, &task->channel, &task->draft_log.drafting) &&
              walk_tree(&walk, task->fault);
    if (!ok && tree.made_top)
        remove_tree(to, &(struct fault){0});
    tree_close(&tree);
    return ok;
}

static bool copy_single(struct file_task *task, const char *from, const char *to,
                        const struct stat *status)
{
    char target[ENTRY_TARGET_MAX] = "";
    struct sighting seen = {entry_of(path_name(to), status), status, AT_FDCWD, from, false};
    seen.entry.target = target;
    struct buf parent = {0};
    buf_add(&parent, to, (size_t)(path_name(to) - to));
    if (!buf_add_char(&parent, '.') ||
        (S_ISLNK(status->st_mode) && readlink(from, target, sizeof target - 1) < 0)) {
        buf_free(&parent);
        return fault_set_errno(task->fault, errno, "cannot move %s", from);
    }
    struct tree tree;
    bool ok = tree_open(&tree, parent.data, 0, &task->channel, &task->draft_log.drafting) &&
              copy_entry(&tree, &seen);
    tree_close(&tree);
    buf_free(&parent);
    return ok;
}

static bool rename_path(const char *from, const char *to, bool replace)
{
    if (replace)
        return rename(from, to) == 0;
    if (syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS && errno != EXDEV)
        return false;
    struct stat status; /* these two cannot be done in one step here */
    return lstat(to, &status) == 0 ? fail_with(EEXIST) : rename(from, to) == 0;
}

static bool move_path(struct file_task *task, const char *from, const char *to, bool replace)
{
    struct stat status, target;
    if (lstat(from, &status) != 0)
        return fault_set_errno(task->fault, errno, "cannot move %s", from);
    if (!make_parents(to, task->fault))
        return false;
    if (rename_path(from, to, replace))
        return true;
    if (errno != EXDEV)
        return fault_set_errno(task->fault, errno, "cannot move %s to %s", from, to);
    /* Two mounts may show one file, whose copy would then be removed along with it. */
    if (lstat(to, &target) == 0 && is_same_file(&status, &target))
        return fault_set(task->fault, FAULT_INVALID,
                         "cannot move %.200s to %.200s: they are the same file", from, to);
    return (S_ISDIR(status.st_mode) ? copy_directory(task, from, to)
                                    : copy_single(task, from, to, &status)) &&
           remove_tree(from, task->fault);
}

bool fs_move(struct file_task *task, struct json args)
{
    const char *given_from, *given_to;
    bool into = false, replace = true;
    struct buf from = {0}, to = {0};
    bool ok = arg_path(args, "from", &given_from, task->fault) &&
              arg_path(args, "to", &given_to, task->fault) &&
              arg_bool(args, "into", &into, task->fault) &&
              arg_bool(args, "replace", &replace, task->fault) &&
              name_itself(&from, given_from, "move", task->fault) &&
              path_into(&to, given_to, into ? path_name(from.data) : NULL, task->fault) &&
              move_path(task, from.data, to.data, replace);
    buf_free(&from);
    buf_free(&to);
    return ok;
}
