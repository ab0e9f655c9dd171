/* Small jobs on descriptors and paths. Callers own every descriptor. A `shown` path is only for
 * messages. Functions that take no fault leave the cause in errno. */
#ifndef PROTOCOL_DISK_DISK_H
#define PROTOCOL_DISK_DISK_H

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "protocol/base/sha256.h"
#include "protocol/disk/channel.h"

/* With O_NONBLOCK, a FIFO that has taken a file's place cannot make us wait. */
#define OPEN_TO_READ   (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void close_fd(int *fd);
bool write_all(int fd, const void *data, size_t len);
/* read(), tried again after a signal. */
ssize_t read_some(int fd, void *out, size_t size);
/* Copies from the present offset of `from` to its end. */
bool copy_rest(int from, int to);
/* Appends to `out` from the present offset of `fd` to its end. */
bool load_rest(int fd, struct buf *out);
/* Appends a regular file's content to `out`. Anything else, a symlink too, is ENOENT. */
bool load_file(int directory, const char *name, struct buf *out);
/* Appends all that `path` gives, which may be a link or a pipe. Past `out->max` it is EFBIG. */
bool load_path(const char *path, struct buf *out);
/* Waits until a file's content, or a directory's names, would outlast a loss of power. */
bool flush_fd(int fd);
bool flush_directory(const char *path);
/* As `mkdir -p`, but each directory that it makes gets `mode`, less the umask. A name that is taken
 * is left as it is, whatever it names. */
bool make_directories(const char *path, mode_t mode, struct fault *fault);
/* The same for the directories that lead to `path`, but not `path` itself, with the usual mode. */
bool make_parents(const char *path, struct fault *fault);
/* Sets `out` to `path`, or to `name` inside it if it is a directory or ends in a slash. `name` may
 * be NULL. */
bool path_into(struct buf *out, const char *path, const char *name, struct fault *fault);

/* Fails, with a message that starts "cannot VERB SHOWN", unless this is a regular file. */
bool require_regular(const struct stat *status, const char *verb, const char *shown,
                     struct fault *fault);
/* Opens a regular file to read, or returns -1. It leaves anything else unopened. */
int open_regular(const char *path, struct stat *status, struct fault *fault);

/* Sends up to `length` bytes from the present offset, then an end. `hash` may be NULL. */
bool send_content(struct channel *channel, int fd, uint64_t length, struct sha256 *hash,
                  const char *shown);
/* Writes data pieces to `fd` up to an end. */
bool receive_content(struct channel *channel, int fd, const char *shown);
bool digest_content(struct channel *channel, int fd, uint8_t digest[SHA256_LEN], const char *shown);

#endif
