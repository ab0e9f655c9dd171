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
};

static enum walk_verdict unlink_seen(void *user, const struct sighting *seen)
{
    struct removal *removal = user;
    int flags = seen->entry.type == ENTRY_DIRECTORY ? AT_REMOVEDIR : 0;
    if (unlinkat(seen->parent, seen->name, flags) == 0 || errno == ENOENT)
        return WALK_ON;
    fault_set_errno(removal->fault, errno, "cannot remove %s/%s", removal->top, seen->entry.path);
    return WALK_STOP;
}

static enum walk_verdict unlink_unless_directory(void *user, const struct sighting *seen)
{
    return seen->entry.type == ENTRY_DIRECTORY ? WALK_ON : unlink_seen(user, seen);
}

bool remove_tree(const char *path, struct fault *fault)
{
    struct stat status;
    if (remove(path) == 0)
        return true;
    int error = errno;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return fault_set_errno(fault, error, "cannot remove %s", path);

    struct walk walk = {
        .top = path,
        .drafts = DRAFTS_SHOWN,
        .visit = unlink_unless_directory,
        .leave = unlink_seen,
        .user = &(struct removal){path, fault},
    };
    return walk_tree(&walk, fault);
}
