#include "protocol/disk/draft.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

/* glibc hides the plain name from programs that keep to POSIX. */
#if !defined(O_TMPFILE) && defined(__O_TMPFILE)
#define O_TMPFILE __O_TMPFILE
#endif

/* A temporary name is the prefix, a process id, a hyphen, a number and the suffix. */
#define NAME_PREFIX   ".gangway-"
#define NAME_SUFFIX   ".tmp"
#define NAME_ATTEMPTS 1000
#define SYMLINKS_MAX  40

bool is_draft_name(const char *name)
{
    if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
        return false;
    name += strlen(NAME_PREFIX);
    size_t len = strspn(name, "0123456789-");
    return len >= 3 && strcmp(name + len, NAME_SUFFIX) == 0;
}

void draft_remove_if_stale(int directory, const char *name)
{
    long pid = strtol(name + strlen(NAME_PREFIX), NULL, 10);
    if (pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) != 0 && errno == ESRCH)
        (void)unlinkat(directory, name, 0);
}

static const char *name_of(const struct draft *draft)
{
    return draft->path.data + draft->name_at;
}

/* Sets `temporary` to `name` in the target's directory. */
static bool place_beside(struct draft *draft, const char *name)
{
    const char *target = name_of(draft);
    buf_clear(&draft->temporary);
    buf_add(&draft->temporary, target, (size_t)(path_name(target) - target));
    errno = ENOMEM;
    return buf_add_text(&draft->temporary, name);
}

static bool link_unnamed(const struct draft *draft, const char *name)
{
    char self[40];
    (void)snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, self, draft->directory, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Nobody else may open a draft before it has its final mode. */
static mode_t first_mode(const struct draft *draft)
{
    return draft->mode == DRAFT_MODE_DEFAULT ? 0666 : 0600;
}

static bool create_named(struct draft *draft)
{
    if (draft->link_to)
        return symlinkat(draft->link_to, draft->directory, draft->temporary.data) == 0;
    draft->fd = openat(draft->directory, draft->temporary.data,
                       O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, first_mode(draft));
    return draft->fd >= 0;
}

/* Gives the open file a temporary name, or if there is none yet creates one under such a name. */
static bool take_temporary_name(struct draft *draft)
{
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char name[64];
        (void)snprintf(name, sizeof name, NAME_PREFIX "%ld-%d" NAME_SUFFIX, (long)getpid(),
                       attempt);
        if (!place_beside(draft, name))
            break;
        if (draft->drafting->announce)
            draft->drafting->announce(draft->drafting, draft->path.data, name);
        if (draft->fd >= 0 ? link_unnamed(draft, draft->temporary.data) : create_named(draft))
            return true;
        if (errno != EEXIST)
            break;
    }
    buf_clear(&draft->temporary);
    return false;
}

static bool create_unnamed(struct draft *draft)
{
#ifdef O_TMPFILE
    struct drafting *drafting = draft->drafting;
    if (drafting->unnamed == UNNAMED_UNTRIED) /* only /proc can give such a file a name */
        drafting->unnamed = access("/proc/self/fd", F_OK) ? UNNAMED_IMPOSSIBLE : UNNAMED_POSSIBLE;
    errno = 0;
    if (drafting->unnamed == UNNAMED_POSSIBLE && place_beside(draft, "."))
        draft->fd = openat(draft->directory, draft->temporary.data, O_RDWR | O_TMPFILE | O_CLOEXEC,
                           first_mode(draft));
    buf_clear(&draft->temporary);
#endif
    return draft->fd >= 0;
}

/* A missing directory takes no named file either, and trying would announce one. */
static bool create(struct draft *draft)
{
    errno = 0;
    return create_unnamed(draft) || (errno != ENOENT && take_temporary_name(draft));
}

static bool cannot_write(const struct draft *draft, struct fault *fault)
{
    return fault_set_errno(fault, errno, "cannot write %s", buf_text(&draft->path));
}

bool draft_open_in(struct draft *draft, struct drafting *drafting, int directory, const char *path,
                   uint32_t mode, struct fault *fault)
{
    *draft = (struct draft){.fd = -1, .drafting = drafting, .directory = directory, .mode = mode};
    draft->name_at = (size_t)(path_name(path) - path);
    errno = ENOMEM;
    return (buf_add_text(&draft->path, path) && create(draft)) || cannot_write(draft, fault);
}

/* Rewrites `path` until its last name is no symlink. */
static bool follow_symlinks(struct buf *path)
{
    char target[ENTRY_TARGET_MAX];
    for (int hops = 0; hops < SYMLINKS_MAX; hops++) {
        ssize_t len = readlink(path->data, target, sizeof target);
        if (len <= 0)
            return true;
        buf_truncate(path, target[0] == '/' ? 0 : (size_t)(path_name(path->data) - path->data));
        errno = ENOMEM;
        if (!buf_add(path, target, (size_t)len))
            return false;
    }
    errno = ELOOP;
    return false;
}

static bool take_owner(const struct draft *draft, const struct stat *old)
{
    struct stat own;
    return fstat(draft->fd, &own) == 0 &&
           ((own.st_uid == old->st_uid && own.st_gid == old->st_gid) ||
            fchown(draft->fd, old->st_uid, old->st_gid) == 0);
}

static bool open_over(struct draft *draft, const struct stat *old, struct fault *fault)
{
    const char *path = draft->path.data;
    if (!require_regular(old, "write", path, fault))
        return false;
    if (!(draft->flags & DRAFT_EXACT))
        draft->mode = old->st_mode & MODE_BITS;
    if (access(path, W_OK) != 0 || !create(draft))
        return cannot_write(draft, fault);
    return take_owner(draft, old) ||
           fault_set(fault, FAULT_NOT_ALLOWED,
                     "cannot replace %.400s and keep its owner; remove it first", path);
}

static bool open_new(struct draft *draft, struct fault *fault)
{
    if (create(draft))
        return true;
    if (errno != ENOENT || draft->flags & DRAFT_EXACT)
        return cannot_write(draft, fault);
    return make_parents(draft->path.data, fault) && (create(draft) || cannot_write(draft, fault));
}

bool draft_open(struct draft *draft, struct drafting *drafting, const char *path, uint32_t mode,
                unsigned flags, struct fault *fault)
{
    *draft = (struct draft){
        .fd = -1, .drafting = drafting, .directory = AT_FDCWD, .mode = mode, .flags = flags};
    errno = ENOMEM;
    if (!buf_add_text(&draft->path, path))
        return cannot_write(draft, fault);
    if ((flags & DRAFT_FOLLOW) && !(flags & DRAFT_EXCLUSIVE) && !follow_symlinks(&draft->path))
        return cannot_write(draft, fault);
    if (*path_name(draft->path.data) == '\0')
        return fault_set(fault, FAULT_INVALID, "cannot write \"%.400s\": it names no file", path);

    struct stat old;
    if (lstat(draft->path.data, &old) != 0)
        return errno == ENOENT ? open_new(draft, fault) : cannot_write(draft, fault);
    errno = EEXIST;
    if (flags & DRAFT_EXCLUSIVE)
        return cannot_write(draft, fault);
    return S_ISLNK(old.st_mode) ? open_new(draft, fault) : open_over(draft, &old, fault);
}

FILE *draft_stream(const struct draft *draft)
{
    int fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    int error = errno;
    if (!stream)
        close_fd(&fd);
    errno = error;
    return stream;
}

static bool set_attributes(const struct draft *draft, const struct timespec *mtime)
{
    if (draft->mode != DRAFT_MODE_DEFAULT && fchmod(draft->fd, (mode_t)draft->mode) != 0)
        return false;
    return !mtime || futimens(draft->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, *mtime}) == 0;
}

static bool take_final_name(struct draft *draft)
{
    if (renameat(draft->directory, draft->temporary.data, draft->directory, name_of(draft)) != 0)
        return false;
    buf_clear(&draft->temporary);
    return true;
}

static bool replace(struct draft *draft)
{
    struct stat old;
    if (fstatat(draft->directory, name_of(draft), &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode) && take_owner(draft, &old) && (draft->mode & (S_ISUID | S_ISGID)))
        (void)set_attributes(draft, NULL); /* a change of owner clears those two bits */
    return take_final_name(draft);
}

/* A link fails if the name is taken, and a rename does not. */
static bool put_in_place(struct draft *draft)
{
    bool exclusive = draft->flags & DRAFT_EXCLUSIVE;
    if (draft->temporary.len == 0)
        return link_unnamed(draft, name_of(draft)) ||
               (errno == EEXIST && !exclusive && take_temporary_name(draft) && replace(draft));
    if (exclusive)
        return !linkat(draft->directory, draft->temporary.data, draft->directory, name_of(draft),
                       0);
    return replace(draft);
}

bool draft_commit(struct draft *draft, const struct timespec *mtime, struct fault *fault)
{
    return (set_attributes(draft, mtime) && put_in_place(draft)) || cannot_write(draft, fault);
}

bool draft_commit_beside(struct draft *draft, const char *suffix, struct fault *fault)
{
    draft->flags |= DRAFT_EXCLUSIVE;
    errno = ENOMEM;
    return buf_add_text(&draft->path, suffix) ? draft_commit(draft, NULL, fault)
                                              : cannot_write(draft, fault);
}

void draft_close(struct draft *draft)
{
    if (draft->temporary.len > 0)
        (void)unlinkat(draft->directory, draft->temporary.data, 0);
    close_fd(&draft->fd);
    buf_free(&draft->temporary);
    buf_free(&draft->path);
}

static int open_parent(const char *path)
{
    struct buf parent = {0};
    errno = ENOMEM;
    int fd = buf_printf(&parent, "%.*s.", (int)(path_name(path) - path), path)
                 ? open(parent.data, OPEN_DIRECTORY)
                 : -1;
    int error = errno;
    buf_free(&parent);
    errno = error;
    return fd;
}

bool replace_file(const char *path, const void *data, size_t len, mode_t mode, bool durable,
                  struct fault *fault)
{
    int directory = open_parent(path);
    if (directory < 0)
        return fault_set_errno(fault, errno, "cannot write %s", path);
    struct drafting drafting = {0};
    struct draft draft;
    bool ok = draft_open_in(&draft, &drafting, directory, path, mode, fault) &&
              ((write_all(draft.fd, data, len) && (!durable || flush_fd(draft.fd))) ||
               cannot_write(&draft, fault)) &&
              draft_commit(&draft, NULL, fault) &&
              (!durable || flush_fd(directory) || cannot_write(&draft, fault));
    draft_close(&draft);
    close_fd(&directory);
    return ok;
}

bool draft_symlink(struct drafting *drafting, int directory, const char *path, const char *target)
{
    struct draft draft = {
        .fd = -1, .drafting = drafting, .directory = directory, .link_to = target};
    draft.name_at = (size_t)(path_name(path) - path);
    errno = ENOMEM;
    bool ok =
        buf_add_text(&draft.path, path) && take_temporary_name(&draft) && take_final_name(&draft);
    int error = errno;
    draft_close(&draft);
    errno = error;
    return ok;
}
