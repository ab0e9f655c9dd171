#include "protocol/disk/tree.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

static bool cannot(struct tree *tree, const char *verb)
{
    return fault_set_errno(&tree->channel->fault, errno, "cannot %s %s", verb,
                           buf_text(&tree->shown));
}

static bool open_top(struct tree *tree, const char *top)
{
    int flags = OPEN_DIRECTORY | (tree->flags & TREE_NO_FOLLOW ? O_NOFOLLOW : 0);
    tree->top = open(top, flags);
    if (tree->top < 0 && errno == ENOENT && (tree->flags & TREE_CREATE)) {
        if (!make_parents(top, &tree->channel->fault))
            return false;
        tree->made_top = mkdir(top, 0777) == 0;
        if (!tree->made_top && errno != EEXIST)
            return cannot(tree, "make the directory");
        tree->top = open(top, flags);
    }
    return tree->top >= 0 || cannot(tree, "open the directory");
}

bool tree_open(struct tree *tree, const char *top, unsigned flags, struct channel *channel,
               struct drafting *drafting)
{
    *tree = (struct tree){
        .channel = channel, .drafting = drafting, .flags = flags, .top = -1, .parent = -1};
    errno = ENOMEM;
    if (!buf_add_text(&tree->shown, top))
        return cannot(tree, "open a directory");
    tree->top_len = tree->shown.len;
    return open_top(tree, top);
}

void tree_close(struct tree *tree)
{
    close_fd(&tree->parent);
    close_fd(&tree->top);
    buf_free(&tree->parent_path);
    buf_free(&tree->shown);
}

/* Moves `parent` one directory down. */
static bool step_down(struct tree *tree, const char *name, size_t len, bool create)
{
    size_t at = tree->parent_path.len;
    int from = at > 0 ? tree->parent : tree->top, fd = -1;
    errno = ENOMEM;
    if (buf_add(&tree->parent_path, name, len)) {
        name = tree->parent_path.data + at;
        fd = openat(from, name, OPEN_DIRECTORY | O_NOFOLLOW);
        if (fd < 0 && errno == ENOENT && create && mkdirat(from, name, 0777) == 0)
            fd = openat(from, name, OPEN_DIRECTORY | O_NOFOLLOW);
    }
    close_fd(&tree->parent);
    tree->parent = fd;
    if (fd >= 0 && buf_add_char(&tree->parent_path, '/'))
        return true;
    buf_clear(&tree->parent_path);
    return false;
}

/* Takes `path` in hand, and returns the directory that holds it, or -1 with errno set. */
static int reach(struct tree *tree, const char *path, bool create)
{
    buf_truncate(&tree->shown, tree->top_len);
    errno = ENOMEM;
    if (!path_append(&tree->shown, path))
        return -1;
    struct buf *known = &tree->parent_path;
    const char *name = path_name(path);
    if (name == path || strncmp(path, buf_text(known), known->len) != 0)
        buf_clear(known);
    for (const char *next; (next = path + known->len) < name;)
        if (!step_down(tree, next, strcspn(next, "/"), create))
            return -1;
    return known->len > 0 ? tree->parent : tree->top;
}

static const char *name_in_parent(const char *path)
{
    return *path ? path_name(path) : ".";
}

static bool is_absence(int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP;
}

/* ---- Reading ---- */

/* Leaves *fd at -1, and the entry missing, if there is no regular file at `path`. */
static bool open_file(struct tree *tree, const char *path, int *fd, struct entry *entry)
{
    struct stat status;
    *entry = (struct entry){.path = path, .target = ""};
    int parent = reach(tree, path, false);
    *fd = parent < 0 ? -1 : openat(parent, name_in_parent(path), OPEN_TO_READ | O_NOFOLLOW);
    if (*fd < 0 || fstat(*fd, &status) != 0) {
        close_fd(fd);
        return is_absence(errno) || cannot(tree, "read");
    }
    if (S_ISREG(status.st_mode))
        *entry = entry_of(path, &status);
    else
        close_fd(fd);
    return true;
}

static bool describe_file(struct tree *tree, const char *path, struct entry *entry)
{
    int fd;
    if (!open_file(tree, path, &fd, entry))
        return false;
    bool ok = fd < 0 || digest_content(tree->channel, fd, tree->digest, tree->shown.data);
    entry->digest = fd >= 0 ? tree->digest : NULL;
    close_fd(&fd);
    return ok;
}

bool tree_describe(struct tree *tree, const char *path, struct entry *entry)
{
    struct stat status;
    *entry = (struct entry){.path = path, .target = ""};
    int parent = reach(tree, path, false);
    if (parent < 0 || fstatat(parent, name_in_parent(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return is_absence(errno) || cannot(tree, "read");
    if (S_ISREG(status.st_mode))
        return describe_file(tree, path, entry);
    *entry = entry_of(path, &status);
    if (!S_ISLNK(status.st_mode))
        return true;
    ssize_t len = readlinkat(parent, path_name(path), tree->target, sizeof tree->target - 1);
    if (len < 0)
        return cannot(tree, "read");
    tree->target[len] = '\0';
    entry->target = tree->target;
    return true;
}

bool tree_send(struct tree *tree, const char *path, bool with_digest, struct entry *sent)
{
    int fd;
    if (!open_file(tree, path, &fd, sent))
        return false;
    if (fd < 0)
        return entry_write(tree->channel, sent);

    struct sha256 hash;
    sha256_init(&hash);
    sent->action = ACTION_MAKE;
    /* A file that grows is sent as its entry describes it. Those of /proc claim to be empty. */
    uint64_t length = sent->size > 0 ? sent->size : UINT64_MAX;
    bool ok = entry_write(tree->channel, sent) &&
              send_content(tree->channel, fd, length, with_digest ? &hash : NULL, tree->shown.data);
    if (with_digest) {
        sha256_finish(&hash, tree->digest);
        sent->digest = tree->digest;
    }
    close_fd(&fd);
    return ok;
}

/* ---- Changing ---- */

static mode_t mode_for(const struct tree *tree, const struct entry *entry)
{
    bool plain = (tree->flags & TREE_NO_SETUID) && entry->type != ENTRY_DIRECTORY;
    return (mode_t)(entry->mode & ~(uint32_t)(plain ? S_ISUID | S_ISGID : 0));
}

static struct timespec mtime_of(const struct entry *entry)
{
    return (struct timespec){.tv_sec = (time_t)entry->mtime, .tv_nsec = entry->mtime_ns};
}

static bool may_displace(struct tree *tree, int parent, const struct entry *entry)
{
    struct stat status;
    if (!tree->guard || fstatat(parent, path_name(entry->path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    struct entry present = entry_of(entry->path, &status);
    return tree->guard->consents(tree->guard, &present, &tree->channel->fault);
}

static bool is_accepted(struct tree *tree, const struct entry *entry, int fd)
{
    return !tree->guard || !tree->guard->accepts || tree->guard->accepts(tree->guard, entry, fd);
}

bool tree_copy_in(struct tree *tree, const struct entry *entry, int source)
{
    int parent = reach(tree, entry->path, true);
    if (parent < 0)
        return cannot(tree, "write");
    struct draft draft;
    struct timespec mtime = mtime_of(entry);
    struct fault *fault = &tree->channel->fault;
    const char *shown = tree->shown.data;
    bool ok = draft_open_in(&draft, tree->drafting, parent, shown, mode_for(tree, entry), fault) &&
              (source < 0 ? receive_content(tree->channel, draft.fd, shown)
                          : copy_rest(source, draft.fd) || cannot(tree, "write")) &&
              is_accepted(tree, entry, draft.fd) && may_displace(tree, parent, entry) &&
              draft_commit(&draft, &mtime, fault);
    draft_close(&draft);
    return ok;
}

/* Until it is settled, a directory is open to its owner, and to others no more than it will be. */
static bool make_directory(int parent, const char *name, const struct entry *entry)
{
    struct stat status;
    if (mkdirat(parent, name, (entry->mode & 0777) | S_IRWXU) == 0)
        return true;
    if (errno != EEXIST || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if ((status.st_mode & S_IRWXU) != S_IRWXU && S_ISDIR(status.st_mode))
        (void)fchmodat(parent, name, (status.st_mode & MODE_BITS) | S_IRWXU, 0);
    errno = EEXIST;
    return S_ISDIR(status.st_mode);
}

static bool set_mtime(int parent, const char *name, const struct entry *entry)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, mtime_of(entry)};
    return utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_symlink(struct tree *tree, const struct entry *entry)
{
    const char *name = path_name(entry->path);
    int parent = reach(tree, entry->path, true);
    if (parent >= 0 && !may_displace(tree, parent, entry))
        return false;
    bool made =
        parent >= 0 && (symlinkat(entry->target, parent, name) == 0 ||
                        (errno == EEXIST &&
                         draft_symlink(tree->drafting, parent, tree->shown.data, entry->target)));
    return (made && set_mtime(parent, name, entry)) || cannot(tree, "make the symlink");
}

static bool make(struct tree *tree, const struct entry *entry)
{
    if (entry->type == ENTRY_FILE)
        return tree_copy_in(tree, entry, -1);
    if (entry->type == ENTRY_SYMLINK)
        return make_symlink(tree, entry);
    int parent = reach(tree, entry->path, true);
    return entry->type != ENTRY_DIRECTORY ||
           (parent >= 0 && make_directory(parent, path_name(entry->path), entry)) ||
           cannot(tree, "make the directory");
}

static bool settle(struct tree *tree, const struct entry *entry)
{
    struct stat status;
    const char *name = name_in_parent(entry->path);
    int parent = reach(tree, entry->path, false);
    if (parent < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return cannot(tree, "set the mode of");
    mode_t mode = mode_for(tree, entry);
    bool has_mode = S_ISLNK(status.st_mode) || (status.st_mode & MODE_BITS) == mode;
    if (set_mtime(parent, name, entry) && (has_mode || fchmodat(parent, name, mode, 0) == 0))
        return true;
    /* One may fill a directory, such as /tmp, that is another's to describe. */
    return (errno == EPERM && S_ISDIR(status.st_mode)) || cannot(tree, "set the mode of");
}

static bool remove_entry(struct tree *tree, const struct entry *entry)
{
    int parent = reach(tree, entry->path, false);
    int flags = entry->type == ENTRY_DIRECTORY ? AT_REMOVEDIR : 0;
    if (parent >= 0 && !may_displace(tree, parent, entry))
        return false;
    if (parent >= 0 && unlinkat(parent, path_name(entry->path), flags) == 0)
        return true;
    bool holds_more = errno == ENOTEMPTY || errno == EEXIST;
    return is_absence(errno) || (holds_more && entry->action == ACTION_PRUNE) ||
           cannot(tree, "remove");
}

bool tree_apply(struct tree *tree, const struct entry *entry)
{
    bool is_top = entry->path[0] == '\0';
    if (is_top && entry->type == ENTRY_DIRECTORY && entry->action <= ACTION_SETTLE)
        return entry->action != ACTION_SETTLE || !tree->made_top || settle(tree, entry);
    if (is_top || entry->action > ACTION_PRUNE)
        return fault_set(&tree->channel->fault, FAULT_INVALID,
                         "an entry asks for what cannot be done to \"%.300s\"", entry->path);
    return entry->action == ACTION_NONE     ? true
           : entry->action == ACTION_MAKE   ? make(tree, entry)
           : entry->action == ACTION_SETTLE ? settle(tree, entry)
                                            : remove_entry(tree, entry);
}
