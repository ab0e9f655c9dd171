#include "bridge/os/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "protocol/disk/disk.h"

#define PRIVATE_MODE 0700

static int folder = -1; /* it holds the lock */

const char *state_dir_or_default(const char *given, char space[PATH_MAX])
{
    if (given)
        return given;
    /* /var/tmp is on disk where /tmp may be in memory, and is outside any working directory. */
    const char *parent = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    (void)snprintf(space, PATH_MAX, "%s/gangway-%u", parent, (unsigned)geteuid());
    return space;
}

static bool make_exclusive(int fd, const char *dir, struct fault *fault)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_uid != geteuid())
        return fault_set(fault, FAULT_NOT_ALLOWED,
                         "the state folder %s belongs to another user; name another with --state",
                         dir);
    if (status.st_mode & S_ISVTX)
        return fault_set(fault, FAULT_INVALID,
                         "%s is a shared folder; give --state a folder of the bridge's own", dir);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return fault_set(
            fault, FAULT_EXISTS,
            "another bridge is using the state folder %s; stop it, or name another with --state",
            dir);
    if (fchmod(fd, PRIVATE_MODE) < 0 || !(bridge.state_dir = realpath(dir, NULL)))
        return fault_set_errno(fault, errno, "cannot make the state folder %s private", dir);
    return true;
}

bool state_claim(const char *dir, struct fault *fault)
{
    struct fault cause;
    if (!make_parents(dir, &cause))
        return fault_set(fault, cause.code, "cannot use %s as the state folder (--state): %s", dir,
                         cause.message);
    bool exists = mkdir(dir, PRIVATE_MODE) == 0 || errno == EEXIST;
    folder = exists ? open(dir, OPEN_DIRECTORY | O_NOFOLLOW) : -1;
    if (folder < 0)
        return fault_set_errno(fault, errno, "cannot use %s as the state folder (--state)", dir);
    return make_exclusive(folder, dir, fault);
}

bool state_inherit(int fd, const char *dir, struct fault *fault)
{
    folder = fd;
    return make_exclusive(folder, dir, fault);
}

int state_folder(void)
{
    return folder;
}

bool state_path(char out[PATH_MAX], const char *name)
{
    return (size_t)snprintf(out, PATH_MAX, "%s/%s", bridge.state_dir, name) < PATH_MAX;
}
