#include "bridge/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

#ifndef SYS_close_range
#define SYS_close_range 436 /* the same on every architecture */
#endif

bool write_at(int fd, const void *data, size_t len, off_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pwrite(fd, (const char *)data + done, len - done, position + (off_t)done);
        if (n < 0 && errno != EINTR)
            return false;
        done += n > 0 ? (size_t)n : 0;
    }
    return true;
}

bool read_at(int fd, void *out, size_t len, off_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pread(fd, (char *)out + done, len - done, position + (off_t)done);
        if (n == 0)
            return fail_with(EIO);
        if (n < 0 && errno != EINTR)
            return false;
        done += n > 0 ? (size_t)n : 0;
    }
    return true;
}

void *map_shared(int fd, size_t size)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || ((uint64_t)status.st_size < size && !fail_with(EIO)))
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *map_for_forks(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

int open_memory_file(const char *name, size_t size)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && size > 0 && ftruncate(fd, (off_t)size) < 0)
        close_fd(&fd);
    return fd;
}

void punch_hole(int fd, uint64_t from, uint64_t to)
{
    (void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                    (off_t)(to - from));
}

void free_entries(struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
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
