#include "bridge/os/bulk_pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

#define NORMAL_SIZE (64 * KIB)
#define GROWN_SIZE  MIB
#define GROWN_MAX   16
#define CALM_MS     (2 * SECOND_MS)

static size_t grown_count;

/* A pipe is locked while it is read, and its writer spins meanwhile. So the pages of a grown pipe
 * are first moved to this one of our own, which is empty between calls. */
static int siding[2] = {-1, -1};

static void close_siding(void)
{
    close_fd(&siding[0]);
    close_fd(&siding[1]);
}

static void open_siding(void)
{
    if (siding[0] < 0 && pipe2(siding, O_CLOEXEC | O_NONBLOCK) == 0 &&
        fcntl(siding[0], F_SETPIPE_SZ, (int)GROWN_SIZE) < 0)
        close_siding();
}

static void count_shrunk(void)
{
    if (--grown_count == 0)
        close_siding();
}

static void on_calm(struct alarm *alarm)
{
    struct bulk_pipe *bulk = CONTAINER_OF(alarm, struct bulk_pipe, calm);
    /* Shrinking fails while the pipe holds more than would fit. */
    if (bulk->was_saturated || fcntl(bulk->fd, F_SETPIPE_SZ, (int)NORMAL_SIZE) < 0)
        alarm_set(alarm, CALM_MS, on_calm);
    else
        count_shrunk();
    bulk->was_saturated = false;
}

void bulk_pipe_note(struct bulk_pipe *bulk, int fd, size_t moved)
{
    if (moved < NORMAL_SIZE / 2)
        return;
    bulk->was_saturated = true;
    if (alarm_is_set(&bulk->calm) || grown_count == GROWN_MAX ||
        fcntl(fd, F_SETPIPE_SZ, (int)GROWN_SIZE) < 0)
        return;
    bulk->fd = fd;
    grown_count++;
    alarm_set(&bulk->calm, CALM_MS, on_calm);
    open_siding();
}

void bulk_pipe_forget(struct bulk_pipe *bulk)
{
    if (alarm_is_set(&bulk->calm))
        count_shrunk();
    alarm_cancel(&bulk->calm);
}

/* One read is not enough if the job wrote packets (O_DIRECT), which end a read each. And each read
 * must offer all the room that is left, or the rest of a packet is discarded. */
size_t pipe_read_all(int fd, struct iovec *pieces, size_t count, size_t len)
{
    size_t total = 0;
    for (ssize_t got; total < len && (got = readv(fd, pieces, (int)count)) > 0;) {
        total += (size_t)got;
        for (size_t i = 0, left = (size_t)got; left > 0; i++) {
            size_t filled = min_u64(left, pieces[i].iov_len);
            pieces[i] =
                (struct iovec){(char *)pieces[i].iov_base + filled, pieces[i].iov_len - filled};
            left -= filled;
        }
    }
    return total;
}

ssize_t bulk_pipe_read(const struct bulk_pipe *bulk, int fd, struct iovec *pieces, size_t count)
{
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += pieces[i].iov_len;
    bool is_grown = alarm_is_set(&bulk->calm) && siding[1] >= 0;
    ssize_t moved = is_grown ? splice(fd, NULL, siding[1], NULL, room, SPLICE_F_NONBLOCK) : 0;
    return moved > 0 ? (ssize_t)pipe_read_all(siding[0], pieces, count, (size_t)moved)
                     : readv(fd, pieces, (int)count);
}
