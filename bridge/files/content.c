/* Reading and writing one file. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bridge/files/operations.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define BLOCK_SIZE  (64 * KIB)
#define APPEND_STEP (4 * MIB)

/* ---- Reading ---- */

/* Moves *offset past `count` newlines, or to the end of the file. */
static bool skip_lines(struct file_task *task, int fd, const char *path, uint64_t count,
                       uint64_t *offset)
{
    char block[BLOCK_SIZE];
    while (count > 0 && task->channel.ops->pulse(&task->channel)) {
        ssize_t got = pread(fd, block, sizeof block, (off_t)*offset);
        if (got <= 0)
            return got == 0 || fault_set_errno(task->fault, errno, "cannot read %s", path);
        const char *at = block, *end = block + got;
        for (; count > 0 && (at = memchr(at, '\n', (size_t)(end - at))); count--)
            at++;
        *offset += (uint64_t)((at ? at : end) - block);
    }
    return count == 0;
}

struct range {
    uint64_t offset, length, line, lines;
};

static bool arg_range(struct json args, struct range *range, struct fault *fault)
{
    return arg_u64(args, "offset", INT64_MAX, &range->offset, fault) &&
           arg_u64(args, "length", UINT64_MAX, &range->length, fault) &&
           arg_u64(args, "line", UINT64_MAX, &range->line, fault) &&
           arg_u64(args, "lines", UINT64_MAX, &range->lines, fault) &&
           (!(range->offset || range->length) || !(range->line || range->lines) ||
            fault_set(fault, FAULT_INVALID, "ask for a range of bytes or of lines, not both"));
}

static bool send_range(struct file_task *task, int fd, const char *path, struct range range)
{
    if (!skip_lines(task, fd, path, excess(range.line, 1), &range.offset))
        return false;
    uint64_t end = range.offset;
    if (!skip_lines(task, fd, path, range.lines, &end))
        return false;
    uint64_t length = range.lines ? end - range.offset : range.length ? range.length : UINT64_MAX;
    if (range.offset > 0 && lseek(fd, (off_t)range.offset, SEEK_SET) < 0) {
        if (errno != EINVAL)
            return fault_set_errno(task->fault, errno, "cannot read %s", path);
        length = 0; /* no file here can be that long */
    }
    return send_content(&task->channel, fd, length, NULL, path);
}

bool fs_read(struct file_task *task, struct json args)
{
    const char *path;
    struct range range = {0};
    if (!arg_path(args, "path", &path, task->fault) || !arg_range(args, &range, task->fault))
        return false;
    struct stat status;
    int fd = open_regular(path, &status, task->fault);
    bool ok = fd >= 0 && send_range(task, fd, path, range);
    close_fd(&fd);
    return ok;
}

/* ---- Writing ---- */

static bool write_file(struct file_task *task, const char *path, uint32_t mode, unsigned flags)
{
    struct draft draft;
    bool ok = draft_open(&draft, &task->draft_log.drafting, path, mode, flags, task->fault) &&
              receive_content(&task->channel, draft.fd, path) &&
              draft_commit(&draft, NULL, task->fault);
    draft_close(&draft);
    return ok;
}

static int open_to_append(const char *path, uint32_t mode, struct fault *fault)
{
    int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = open(path, flags);
    if (fd < 0 && errno == ENOENT) {
        if (!make_parents(path, fault))
            return -1;
        bool has_mode = mode != DRAFT_MODE_DEFAULT;
        fd = open(path, flags | O_CREAT, has_mode ? 0600 : 0666);
        if (fd >= 0 && has_mode && fchmod(fd, mode) != 0)
            close_fd(&fd);
    }
    if (fd < 0)
        fault_set_errno(fault, errno, "cannot append to %s", path);
    return fd;
}

/* Nobody else's bytes land within one write(), so each takes as much as flat memory allows. */
static bool add_staged(int staged, off_t size, int fd, off_t *added)
{
    while (*added < size) {
        size_t skipped = (size_t)*added % APPEND_STEP;
        off_t from = *added - (off_t)skipped;
        size_t len = min_u64((uint64_t)(size - from), APPEND_STEP);
        char *step = mmap(NULL, len, PROT_READ, MAP_PRIVATE, staged, from);
        if (step == MAP_FAILED)
            return false;
        ssize_t written = write(fd, step + skipped, len - skipped);
        int error = errno;
        (void)munmap(step, len);
        errno = error;
        if (written <= 0)
            return false;
        *added += written;
    }
    return true;
}

/* Only if no other writer has added anything, which would go too. */
static bool take_back(int fd, off_t old_size, off_t added)
{
    struct stat now;
    return added == 0 || (fstat(fd, &now) == 0 && now.st_size == old_size + added &&
                          ftruncate(fd, old_size) == 0);
}

static bool append_staged(int staged, const char *path, uint32_t mode, struct fault *fault)
{
    int fd = open_to_append(path, mode, fault);
    if (fd < 0)
        return false;
    struct stat part, before = {0};
    off_t added = 0;
    bool ok = fstat(staged, &part) == 0 && fstat(fd, &before) == 0 &&
              add_staged(staged, part.st_size, fd, &added);
    if (!ok) {
        int error = errno;
        fault_set_errno(fault, error, "%s to %s",
                        take_back(fd, before.st_size, added) ? "cannot append"
                                                             : "only part could be appended",
                        path);
    }
    close_fd(&fd);
    return ok;
}

/* Others may have the file open to append too, so it cannot be replaced. The new part is staged
 * until all of it has come. */
static bool append_file(struct file_task *task, const char *path, uint32_t mode)
{
    struct stat status;
    if (stat(path, &status) == 0 && !require_regular(&status, "append to", path, task->fault))
        return false;
    int staged = scratch_open(task->fault);
    bool ok = staged >= 0 && receive_content(&task->channel, staged, path) &&
              append_staged(staged, path, mode, task->fault);
    close_fd(&staged);
    return ok;
}

bool fs_write(struct file_task *task, struct json args)
{
    const char *given, *name = NULL;
    uint64_t mode = DRAFT_MODE_DEFAULT;
    bool append = false, exclusive = false;
    struct buf path = {0};
    bool ok = arg_path(args, "path", &given, task->fault) &&
              arg_string(args, "name", &name, task->fault) &&
              arg_u64(args, "mode", MODE_BITS, &mode, task->fault) &&
              arg_bool(args, "append", &append, task->fault) &&
              arg_bool(args, "exclusive", &exclusive, task->fault) &&
              path_into(&path, given, name, task->fault);
    if (ok && append && !exclusive)
        ok = append_file(task, path.data, (uint32_t)mode);
    else if (ok)
        ok =
            write_file(task, path.data, (uint32_t)mode, exclusive ? DRAFT_EXCLUSIVE : DRAFT_FOLLOW);
    buf_free(&path);
    return ok;
}
