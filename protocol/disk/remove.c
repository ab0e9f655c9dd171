#include "protocol/disk/remove.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/disk/walk.h"

struct removal {
    const char *top;
    struct fault *fault;
    bool is_forced, has_failed;
    dev_t device;
};

static enum walk_verdict unlink_seen(void *user, const struct sighting *seen)
{
    struct removal *removal = user;
    int flags = seen->entry.type == ENTRY_DIRECTORY ? AT_REMOVEDIR : 0;
    if (unlinkat(seen->parent, seen->name, flags) == 0 || errno == ENOENT)
        return WALK_ON;
    fault_set_errno(removal->fault, errno, "cannot remove %s/%s", removal->top, seen->entry.path);
    removal->has_failed = true;
    return removal->is_forced ? WALK_ON : WALK_STOP;
}

static enum walk_verdict unlink_unless_directory(void *user, const struct sighting *seen)
{
    const struct removal *removal = user;
    if (seen->entry.type != ENTRY_DIRECTORY)
        return unlink_seen(user, seen);
    if (!removal->is_forced)
        return WALK_ON;
    if (seen->status->st_dev != removal->device)
        return WALK_PAST; /* its parent then will not go */
    (void)fchmodat(seen->parent, seen->name, S_IRWXU, 0);
    return WALK_ON;
}

static bool remove_all(const char *path, bool is_forced, struct fault *fault)
{
    struct stat status;
    if (remove(path) == 0)
        return true;
    int error = errno;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return fault_set_errno(fault, error, "cannot remove %s", path);

    struct removal removal = {path, fault, is_forced, .device = status.st_dev};
    struct walk walk = {
        .top = path,
        .lenient = is_forced,
        .drafts = DRAFTS_SHOWN,
        .visit = unlink_unless_directory,
        .leave = unlink_seen,
        .user = &removal,
    };
    return walk_tree(&walk, fault) && !removal.has_failed;
}

bool remove_tree(const char *path, struct fault *fault)
{
    return remove_all(path, false, fault);
}

bool remove_own_tree(const char *path, struct fault *fault)
{
    return remove_all(path, true, fault);
}
