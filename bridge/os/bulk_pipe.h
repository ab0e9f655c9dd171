/* Making a job's pipe fast while it carries bulk data. Linux budgets pipe pages for each user, and
 * past that budget new pipes are tiny. So a pipe is grown only while it is saturated, and shrunk
 * again once it has been calm. Its owner embeds this, zeroed, and calls bulk_pipe_forget() before
 * closing the pipe. */
#ifndef BRIDGE_OS_BULK_PIPE_H
#define BRIDGE_OS_BULK_PIPE_H

#include <sys/uio.h>

#include "bridge/os/alarm.h"

struct bulk_pipe {
    struct alarm calm; /* set while the pipe is grown */
    int fd;
    bool was_saturated;
};

/* Tells of one read or write. A descriptor that is no pipe is left alone. */
void bulk_pipe_note(struct bulk_pipe *bulk, int fd, size_t moved);
void bulk_pipe_forget(struct bulk_pipe *bulk);

/* As readv(), but it may change the array. */
ssize_t bulk_pipe_read(const struct bulk_pipe *bulk, int fd, struct iovec *pieces, size_t count);

/* Reads the `len` bytes that a pipe of our own holds, and returns how many it got. */
size_t pipe_read_all(int fd, struct iovec *pieces, size_t count, size_t len);

#endif
