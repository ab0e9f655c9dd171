/* Helpers over system calls. Callers own every descriptor and buffer.
 *
 * Throughout the bridge, a function that fails returns false, NULL or -1. If it takes a fault, that
 * says why; otherwise errno does. */
#ifndef BRIDGE_OS_SYSTEM_H
#define BRIDGE_OS_SYSTEM_H

#include <dirent.h>
#include <errno.h>
#include <sys/types.h>
#include <time.h>

#include "protocol/base/base.h"

static inline bool fail_with(int error)
{
    errno = error;
    return false;
}

/* For the calls that return 0 or an errno value, as those of pthreads do. Negate libuv's. */
static inline bool succeeds(int error)
{
    return error == 0 || fail_with(error);
}

/* These two block, and are for start-up, the keeper and worker threads. */
bool write_at(int fd, const void *data, size_t len, off_t position);
/* EIO if the file is shorter. */
bool read_at(int fd, void *out, size_t len, off_t position);

/* The first `size` bytes of a file, shared with whoever maps it after us. NULL if it is shorter. */
void *map_shared(int fd, size_t size);
/* Zeroed memory that later forks share, or NULL. */
void *map_for_forks(size_t size);
/* A file in memory of that many zeros, or -1. */
int open_memory_file(const char *name, size_t size);
/* Gives back the memory behind that part of such a file. */
void punch_hole(int fd, uint64_t from, uint64_t to);

/* Frees what scandir() gave. */
void free_entries(struct dirent **entries, int count);

/* In microseconds; 0 if it cannot be read. */
uint64_t read_clock_us(clockid_t clock);
/* Microseconds since 1970. */
uint64_t wall_clock_us(void);

/* Closes every descriptor from `first` up. */
void close_from(int first);

#endif
