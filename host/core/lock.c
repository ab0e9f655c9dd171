#include "host/core/lock.h"

#include <errno.h>
#include <sys/file.h>

#include "host/core/timing.h"
#include "protocol/disk/disk.h"

#define LOOK_MS 20

gw_code lock_folder(gw_loop *loop, const char *path, const char *waiting, int *fd, gw_error *error)
{
    if ((*fd = open(path, OPEN_DIRECTORY)) < 0)
        return fail_errno(error, errno, "cannot open %s", path);
    gw_code code = GW_OK;
    for (bool is_first = true; !code && flock(*fd, LOCK_EX | LOCK_NB) != 0; is_first = false) {
        if (errno != EWOULDBLOCK)
            code = fail_errno(error, errno, "cannot lock %s", path);
        else if (is_first && waiting)
            loop_log(loop, GW_LOG_INFO, "%s", waiting);
        else
            code = wait_for(loop, LOOK_MS, false, error);
    }
    if (code)
        close_fd(fd);
    return code;
}
