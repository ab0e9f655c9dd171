#include "bridge/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436 /* the same on every architecture */
#endif

int write_at(int fd, const void *data, size_t len, off_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pwrite(fd, (const char *)data + done, len - done, position + (off_t)done);
        if (n < 0 && errno != EINTR)
            return errno;
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int read_at(int fd, void *out, size_t len, off_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pread(fd, (char *)out + done, len - done, position + (off_t)done);
        if (n == 0 || (n < 0 && errno != EINTR))
            return n ? errno : EIO;
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int read_whole(int fd, struct buf *out)
{
    for (off_t position = 0;;) {
        size_t size = max_u64(4 * KIB, (uint64_t)position);
        char *room = buf_reserve(out, size);
        if (!room)
            return ENOMEM;
        ssize_t n = pread(fd, room, size, position);
        if (n == 0 || (n < 0 && errno != EINTR))
            return n ? errno : 0;
        if (n > 0) {
            buf_commit(out, (size_t)n);
            position += n;
        }
    }
}

int read_file(const char *path, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = read_whole(fd, out);
    close(fd);
    return error;
}

uint64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) < 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t wall_clock_us(void)
{
    return read_clock_us(CLOCK_REALTIME);
}

void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    long limit = sysconf(_SC_OPEN_MAX); /* kernels before 5.9 */
    for (int fd = first; fd < limit; fd++)
        close(fd);
}

void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
