#include "bridge/jobs/journal/spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bridge/jobs/journal/repair.h"
#include "bridge/os/bulk_pipe.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define RECORDS_AT  (64 * KIB) /* in the file */
#define FORGET_STEP (64 * KIB)
#define PIPE_NORMAL (64 * KIB)

/* For all spools, while there are any. The mirror is empty between calls, and takes a whole batch,
 * since tee() can only begin at the start of one. */
static struct {
    size_t users, mirror_size;
    int mirror[2], sink;
} shared = {.mirror = {-1, -1}, .sink = -1};

static void leave_shared(void)
{
    if (--shared.users > 0)
        return;
    close_fd(&shared.mirror[0]);
    close_fd(&shared.mirror[1]);
    close_fd(&shared.sink);
    shared.mirror_size = 0;
}

static bool join_shared(void)
{
    shared.users++;
    return (shared.sink >= 0 || (shared.sink = open("/dev/null", O_WRONLY | O_CLOEXEC)) >= 0) &&
           (shared.mirror[0] >= 0 || pipe2(shared.mirror, O_CLOEXEC | O_NONBLOCK) == 0);
}

static size_t size_of_pipe(int fd)
{
    int size = fcntl(fd, F_GETPIPE_SZ);
    return size > 0 ? (size_t)size : 0;
}

static bool fit_mirror(size_t size)
{
    if (size > shared.mirror_size && fcntl(shared.mirror[0], F_SETPIPE_SZ, (int)size) < 0)
        return false;
    shared.mirror_size = max_u64(shared.mirror_size, size);
    return true;
}

static struct spool *wrap(int fds[SPOOL_FDS])
{
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool) {
        for (size_t i = 0; i < SPOOL_FDS; i++)
            close_fd(&fds[i]);
        return NULL;
    }
    for (size_t i = 0; i < SPOOL_FDS; i++) {
        spool->fds[i] = fds[i];
        fds[i] = -1;
    }
    spool->pipe_size = size_of_pipe(spool->fds[SPOOL_PIPE_OUT]);
    if (join_shared() && spool->pipe_size && fit_mirror(spool->pipe_size) &&
        (spool->marks = map_shared(spool->fds[SPOOL_FILE], sizeof *spool->marks)))
        return spool;
    spool_free(spool);
    return NULL;
}

struct spool *spool_new(void)
{
    int fds[SPOOL_FDS] = {open_memory_file("gangway-spool", sizeof(struct spool_marks)), -1, -1};
    if (fds[SPOOL_FILE] >= 0 && pipe2(fds + SPOOL_PIPE_OUT, O_CLOEXEC | O_NONBLOCK) == 0)
        return wrap(fds);
    close_fd(&fds[SPOOL_FILE]);
    return NULL;
}

struct spool *spool_adopt(int fds[SPOOL_FDS], uint64_t end)
{
    struct spool *spool = wrap(fds);
    int held;
    if (!spool || ioctl(spool->fds[SPOOL_PIPE_OUT], FIONREAD, &held) < 0) {
        spool_free(spool);
        return NULL;
    }
    punch_hole(spool->fds[SPOOL_FILE], RECORDS_AT + end, INT64_MAX / 2);
    spool->held = (size_t)held;
    spool->saved_to = end;
    return spool;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->marks)
        munmap(spool->marks, sizeof *spool->marks);
    for (size_t i = 0; i < SPOOL_FDS; i++)
        close_fd(&spool->fds[i]);
    leave_shared();
    free(spool);
}

/* ---- Records ---- */

void spool_save(struct spool *spool, const struct ring *records, uint64_t from)
{
    struct span spans[2];
    ring_spans(records, from, records->end - from, spans);
    off_t position = (off_t)(RECORDS_AT + from);
    if (write_at(spool->fds[SPOOL_FILE], spans[0].data, spans[0].len, position))
        write_at(spool->fds[SPOOL_FILE], spans[1].data, spans[1].len,
                 position + (off_t)spans[0].len);
    spool->saved_to = records->end;
}

bool spool_load(const struct spool *spool, uint64_t offset, struct buf *bytes,
                struct record *record)
{
    return read_record_at(spool->fds[SPOOL_FILE], (off_t)(RECORDS_AT + offset), bytes, record);
}

void spool_forget(struct spool *spool, uint64_t offset)
{
    offset -= offset % FORGET_STEP;
    if (offset <= spool->saved_from)
        return;
    if (spool->saved_to > spool->saved_from)
        punch_hole(spool->fds[SPOOL_FILE], RECORDS_AT + spool->saved_from, RECORDS_AT + offset);
    spool->saved_from = offset;
}

/* ---- The batch ---- */

static void resize(struct spool *spool, size_t size)
{
    if (size != spool->pipe_size && fit_mirror(size) &&
        fcntl(spool->fds[SPOOL_PIPE_OUT], F_SETPIPE_SZ, (int)size) >= 0)
        spool->pipe_size = size;
}

ssize_t spool_take(struct spool *spool, int fd, size_t len, enum record_type type, uint64_t start)
{
    struct spool_marks *marks = spool->marks;
    marks->end = 0;
    marks->start = start;
    marks->type = type;
    ssize_t moved = splice(fd, NULL, spool->fds[SPOOL_PIPE_IN], NULL, len, SPLICE_F_NONBLOCK);
    if (moved <= 0)
        return moved;
    spool->held = (size_t)moved;
    if (spool->held >= PIPE_NORMAL / 2 && spool->pipe_size < MIB)
        resize(spool, max_u64(size_of_pipe(fd), spool->pipe_size));
    return moved;
}

bool spool_peek(struct spool *spool, struct iovec *pieces, size_t count)
{
    ssize_t len = tee(spool->fds[SPOOL_PIPE_OUT], shared.mirror[1], spool->held, SPLICE_F_NONBLOCK);
    return len > 0 && pipe_read_all(shared.mirror[0], pieces, count, (size_t)len) == spool->held;
}

void spool_drop_batch(struct spool *spool)
{
    for (ssize_t len; spool->held > 0; spool->held -= (size_t)len)
        if ((len = splice(spool->fds[SPOOL_PIPE_OUT], NULL, shared.sink, NULL, spool->held,
                          SPLICE_F_NONBLOCK)) <= 0)
            return;
}

void spool_shrink(struct spool *spool)
{
    if (spool->held == 0)
        resize(spool, min_u64(spool->pipe_size, PIPE_NORMAL));
}
