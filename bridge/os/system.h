/* Blocking helpers over system calls, for start-up, the keeper and worker threads. Those that
 * return an int give 0 or an errno value. Callers own every descriptor and buffer. */
#ifndef BRIDGE_OS_SYSTEM_H
#define BRIDGE_OS_SYSTEM_H

#include <sys/types.h>
#include <time.h>

#include "protocol/buf.h"

int write_at(int fd, const void *data, size_t len, off_t position);
/* EIO if the file is shorter. */
int read_at(int fd, void *out, size_t len, off_t position);
/* Appends all of the file, from its start. */
int read_whole(int fd, struct buf *out);
int read_file(const char *path, struct buf *out);

/* In microseconds; 0 if it cannot be read. */
uint64_t read_clock_us(clockid_t clock);
/* Microseconds since 1970. */
uint64_t wall_clock_us(void);

/* Closes every descriptor from `first` up. */
void close_from(int first);
/* Closes *fd unless it is -1, and sets it to -1. */
void close_once(int *fd);

#endif
