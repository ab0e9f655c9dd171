/* Linux budgets pipe pages for each user, and past that budget new pipes are tiny. So a pipe is
 * grown only while it is saturated, and shrunk again once it has been calm. Its owner embeds this,
 * zeroed, and calls pipe_size_forget() before closing the pipe. */
#ifndef BRIDGE_JOBS_PIPE_SIZE_H
#define BRIDGE_JOBS_PIPE_SIZE_H

#include "bridge/alarm.h"

struct pipe_size {
    struct alarm calm; /* set while the pipe is grown */
    int fd;
    bool was_saturated;
};

/* Tells of one read or write. A descriptor that is no pipe is left alone. */
void pipe_size_note(struct pipe_size *size, int fd, size_t moved);
void pipe_size_forget(struct pipe_size *size);

#endif
