#include "bridge/jobs/pipe_size.h"

#include <fcntl.h>

#define NORMAL_SIZE (64 * KIB)
#define GROWN_SIZE  (256 * KIB)
#define GROWN_MAX   32
#define CALM_MS     (2 * SECOND_MS)

static size_t grown_count;

static void on_calm(struct alarm *alarm)
{
    struct pipe_size *size = CONTAINER_OF(alarm, struct pipe_size, calm);
    /* Shrinking fails while the pipe holds more than would fit. */
    if (size->was_saturated || fcntl(size->fd, F_SETPIPE_SZ, (int)NORMAL_SIZE) < 0)
        alarm_set(alarm, CALM_MS, on_calm);
    else
        grown_count--;
    size->was_saturated = false;
}

void pipe_size_note(struct pipe_size *size, int fd, size_t moved)
{
    if (moved < NORMAL_SIZE / 2)
        return;
    size->was_saturated = true;
    if (alarm_is_set(&size->calm) || grown_count == GROWN_MAX ||
        fcntl(fd, F_SETPIPE_SZ, (int)GROWN_SIZE) < 0)
        return;
    size->fd = fd;
    grown_count++;
    alarm_set(&size->calm, CALM_MS, on_calm);
}

void pipe_size_forget(struct pipe_size *size)
{
    grown_count -= alarm_is_set(&size->calm);
    alarm_cancel(&size->calm);
}
