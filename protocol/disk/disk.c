#include "protocol/disk/disk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/entry.h"

#define BLOCK_SIZE (32 * KIB)

void close_fd(int *fd)
{
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = error;
}

bool write_all(int fd, const void *data, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t written = write(fd, (const char *)data + at, len - at);
        if (written < 0 && errno != EINTR)
            return false;
        at += written > 0 ? (size_t)written : 0;
    }
    return true;
}

ssize_t read_some(int fd, void *out, size_t size)
{
    ssize_t got;
    do
        got = read(fd, out, size);
    while (got < 0 && errno == EINTR);
    return got;
}

bool copy_rest(int from, int to)
{
    char block[BLOCK_SIZE];
    ssize_t got;
    while ((got = read_some(from, block, sizeof block)) > 0)
        if (!write_all(to, block, (size_t)got))
            return false;
    return got == 0;
}

bool load_rest(int fd, struct buf *out)
{
    char block[4 * KIB]; /* small, since each keeper holds on to the stack that it has touched */
    ssize_t got;
    while ((got = read_some(fd, block, sizeof block)) > 0) {
        if (!buf_add(out, block, (size_t)got)) {
            errno = ENOMEM;
            return false;
        }
    }
    return got == 0;
}

bool load_file(int directory, const char *name, struct buf *out)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = ENOENT;
        return false;
    }
    int fd = openat(directory, name, OPEN_TO_READ | O_NOFOLLOW);
    bool loaded = fd >= 0 && load_rest(fd, out);
    close_fd(&fd);
    return loaded;
}

bool load_path(const char *path, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    bool loaded = fd >= 0 && load_rest(fd, out);
    if (out->failed && out->max)
        errno = EFBIG;
    close_fd(&fd);
    return loaded;
}

bool flush_fd(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL; /* that file system has no such thing */
}

bool flush_directory(const char *path)
{
    int fd = open(path, OPEN_DIRECTORY);
    bool flushed = fd >= 0 && flush_fd(fd);
    close_fd(&fd);
    return flushed;
}

/* Makes each directory that the first `len` bytes of `path` name. */
static bool make_up_to(const char *path, size_t len, mode_t mode, struct fault *fault)
{
    char *copy = strndup(path, len);
    if (!copy)
        return fault_set_errno(fault, ENOMEM, "cannot make the directory %s", path);
    bool ok = true;
    for (char *end = copy; ok && *(end += strspn(end, "/"));) {
        end += strcspn(end, "/");
        char after = *end;
        *end = '\0';
        if (mkdir(copy, mode) != 0 && errno != EEXIST)
            ok = fault_set_errno(fault, errno, "cannot make the directory %s", copy);
        *end = after;
    }
    free(copy);
    return ok;
}

bool make_directories(const char *path, mode_t mode, struct fault *fault)
{
    return make_up_to(path, strlen(path), mode, fault);
}

bool make_parents(const char *path, struct fault *fault)
{
    size_t len = strlen(path);
    while (len > 0 && path[len - 1] == '/')
        len--;
    while (len > 0 && path[len - 1] != '/')
        len--;
    return make_up_to(path, len, 0777, fault);
}

bool path_into(struct buf *out, const char *path, const char *name, struct fault *fault)
{
    struct stat status;
    buf_add_text(out, path);
    if (name && (*path_name(path) == '\0' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))))
        path_append(out, name);
    return !out->failed || fault_set_errno(fault, ENOMEM, "cannot use %s", path);
}

bool require_regular(const struct stat *status, const char *verb, const char *shown,
                     struct fault *fault)
{
    mode_t mode = status->st_mode;
    if (S_ISREG(mode))
        return true;
    const char *what = S_ISDIR(mode)    ? "directory"
                       : S_ISFIFO(mode) ? "FIFO"
                       : S_ISSOCK(mode) ? "socket"
                                        : "device";
    return fault_set(fault, FAULT_INVALID, "cannot %s %.400s: it is a %s, not a regular file", verb,
                     shown, what);
}

int open_regular(const char *path, struct stat *status, struct fault *fault)
{
    /* Merely opening a device can have an effect, so look first, and again once it is open. */
    if (stat(path, status) == 0 && !require_regular(status, "read", path, fault))
        return -1;
    int fd = open(path, OPEN_TO_READ);
    if (fd < 0 || fstat(fd, status) != 0)
        fault_set_errno(fault, errno, "cannot read %s", path);
    else if (require_regular(status, "read", path, fault))
        return fd;
    close_fd(&fd);
    return -1;
}

bool send_content(struct channel *channel, int fd, uint64_t length, struct sha256 *hash,
                  const char *shown)
{
    while (length > 0) {
        size_t room;
        uint8_t *out = channel_reserve(channel, min_u64(length, BLOCK_SIZE), &room);
        if (!out)
            return false;
        ssize_t got = read_some(fd, out, min_u64(room, length));
        if (got < 0)
            return fault_set_errno(&channel->fault, errno, "cannot read %s", shown);
        if (got == 0)
            break;
        if (hash)
            sha256_add(hash, out, (size_t)got);
        channel_commit(channel, PIECE_DATA, (size_t)got);
        length -= (size_t)got;
    }
    return channel_write_end(channel);
}

static bool write_making_room(struct channel *channel, int fd, const void *data, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t written = write(fd, (const char *)data + at, len - at);
        int error = written < 0 ? errno : 0;
        bool is_full = error == ENOSPC || error == EDQUOT;
        if (error && error != EINTR &&
            !(is_full && channel->make_room && channel->make_room(channel))) {
            errno = error;
            return false;
        }
        at += error ? 0 : (size_t)written;
    }
    return true;
}

bool receive_content(struct channel *channel, int fd, const char *shown)
{
    for (struct piece piece; channel_read(channel, PIECE_DATA, &piece);) {
        if (piece.kind == PIECE_END)
            return true;
        if (!write_making_room(channel, fd, piece.data, piece.len))
            return fault_set_errno(&channel->fault, errno, "cannot write %s", shown);
    }
    return false;
}

bool digest_content(struct channel *channel, int fd, uint8_t digest[SHA256_LEN], const char *shown)
{
    char block[BLOCK_SIZE];
    struct sha256 hash;
    sha256_init(&hash);
    for (ssize_t got; (got = read_some(fd, block, sizeof block)) != 0;) {
        if (got < 0)
            return fault_set_errno(&channel->fault, errno, "cannot read %s", shown);
        if (!channel->ops->pulse(channel))
            return false;
        sha256_add(&hash, block, (size_t)got);
    }
    sha256_finish(&hash, digest);
    return true;
}
