/* A recursive watch, on inotify. When the client reads too slowly the thread waits, the kernel's
 * queue overflows, and the client is told so. */
#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "bridge/files/operations.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/ignore.h"
#include "protocol/disk/walk.h"

#define APPEARS    (IN_CREATE | IN_MOVED_TO)
#define DISAPPEARS (IN_DELETE | IN_MOVED_FROM)
#define CHANGES    (IN_MODIFY | IN_ATTRIB)
#define ENDS       (IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT)
#define WATCH_MASK (APPEARS | DISAPPEARS | CHANGES | ENDS | IN_ONLYDIR | IN_EXCL_UNLINK)

struct watched {
    int id;
    char *path;
};

struct tree_watch {
    struct file_task *task;
    int fd;
    char *top;
    const char *only; /* to watch a file, its directory is watched for this name */
    struct buf exclude_lines;
    struct ignore exclude;
    struct buf directories; /* struct watched, by rising id; the first is the top */
    struct buf path, full_path;
    bool ready, announces, ended;
};

static struct watched *directory_at(const struct tree_watch *watch, size_t index)
{
    return (struct watched *)(void *)watch->directories.data + index;
}

static size_t directory_count(const struct tree_watch *watch)
{
    return watch->directories.len / sizeof(struct watched);
}

static int compare_ids(const void *id, const void *watched)
{
    return *(const int *)id - ((const struct watched *)watched)->id;
}

static struct watched *find_directory(const struct tree_watch *watch, int id)
{
    size_t count = directory_count(watch);
    return count ? bsearch(&id, directory_at(watch, 0), count, sizeof(struct watched), compare_ids)
                 : NULL;
}

/* Stops watching `path` and all below it. */
static void drop_directories(struct tree_watch *watch, const char *path)
{
    size_t kept = 0;
    for (size_t i = 0; i < directory_count(watch); i++) {
        struct watched *directory = directory_at(watch, i);
        if (strcmp(directory->path, path) == 0 || path_is_below(directory->path, path)) {
            (void)inotify_rm_watch(watch->fd, directory->id);
            free(directory->path);
        } else {
            *directory_at(watch, kept++) = *directory;
        }
    }
    buf_truncate(&watch->directories, kept * sizeof(struct watched));
}

static bool tell(struct tree_watch *watch, enum entry_action action, const char *path,
                 bool is_directory)
{
    struct entry entry = {
        .path = path, .action = action, .type = is_directory ? ENTRY_DIRECTORY : ENTRY_FILE};
    return entry_write(&watch->task->channel, &entry);
}

static const char *full_path(struct tree_watch *watch, const char *path)
{
    buf_clear(&watch->full_path);
    buf_add_text(&watch->full_path, watch->top);
    return path_append(&watch->full_path, path) ? watch->full_path.data : "";
}

/* A directory that is already watched keeps its id. */
static bool add_directory(struct tree_watch *watch, const char *path)
{
    int id = inotify_add_watch(watch->fd, full_path(watch, path), WATCH_MASK | IN_DONT_FOLLOW);
    if (id < 0)
        return false;
    struct watched added = {id, strdup(path)}, *known = find_directory(watch, id);
    if (added.path && known) {
        free(known->path);
        *known = added;
    } else if (!added.path || !buf_add(&watch->directories, &added, sizeof added)) {
        free(added.path);
        return fail_with(ENOMEM);
    }
    return true;
}

static bool cannot_watch(struct tree_watch *watch, int error, const char *path)
{
    if (error != ENOSPC && error != EMFILE)
        return fault_set_errno(watch->task->fault, error, "cannot watch %s", path);
    return fault_set(watch->task->fault, FAULT_LIMIT, "cannot watch %.300s: %s", path,
                     error == ENOSPC ? "too many directories; exclude some, or raise the sysctl "
                                       "fs.inotify.max_user_watches"
                                     : "too many watches; close some, or raise the sysctl "
                                       "fs.inotify.max_user_instances");
}

/* The watch is added before the directory is read, so nothing falls between the two. */
static enum walk_verdict take_in(void *user, const struct sighting *seen)
{
    struct tree_watch *watch = user;
    const char *path = seen->entry.path;
    bool is_directory = seen->entry.type == ENTRY_DIRECTORY;
    if (watch->announces && !tell(watch, ACTION_MAKE, path, is_directory))
        return WALK_STOP;
    if (!is_directory || add_directory(watch, path))
        return watch->only ? WALK_PAST : WALK_ON;
    int error = errno;
    if (*path && (error == ENOENT || error == ENOTDIR || error == EACCES))
        return WALK_PAST;
    bool told = watch->ready ? tell(watch, ACTION_OVERFLOW, path, true)
                             : cannot_watch(watch, error, full_path(watch, path));
    return told ? WALK_PAST : WALK_STOP;
}

/* With a `start`, what is found there is new, and is announced. */
static bool explore(struct tree_watch *watch, const char *start)
{
    struct walk walk = {
        .top = watch->top,
        .start = start,
        .exclude = buf_text(&watch->exclude_lines),
        .lenient = true,
        .visit = take_in,
        .user = watch,
    };
    watch->announces = start != NULL;
    return walk_tree(&walk, watch->task->fault);
}

/* The kernel reports a file that has no name yet under "#" and its inode's number. */
static bool is_draft(struct tree_watch *watch, const struct inotify_event *event, const char *path)
{
    struct stat status;
    return is_draft_name(event->name) || (event->name[0] == '#' && (event->mask & CHANGES) &&
                                          lstat(full_path(watch, path), &status) != 0);
}

static bool handle_name(struct tree_watch *watch, const struct inotify_event *event,
                        const char *parent)
{
    bool is_directory = event->mask & IN_ISDIR;
    enum entry_action action = event->mask & APPEARS      ? ACTION_MAKE
                               : event->mask & DISAPPEARS ? ACTION_REMOVE
                                                          : ACTION_SETTLE;
    if (watch->only)
        return strcmp(event->name, watch->only) != 0 || tell(watch, action, "", is_directory);

    buf_clear(&watch->path);
    buf_add_text(&watch->path, parent);
    if (!path_append(&watch->path, event->name))
        return cannot_watch(watch, ENOMEM, watch->top);
    const char *path = watch->path.data;
    if (is_draft(watch, event, path) || ignore_matches(&watch->exclude, 0, path, is_directory))
        return true;
    if (is_directory && action == ACTION_MAKE)
        return explore(watch, path);
    if (is_directory && (event->mask & IN_MOVED_FROM))
        drop_directories(watch, path);
    return tell(watch, action, path, is_directory);
}

static bool handle(struct tree_watch *watch, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return explore(watch, NULL) && tell(watch, ACTION_OVERFLOW, "", !watch->only);
    struct watched *directory = find_directory(watch, event->wd);
    if (!directory)
        return true;
    if (event->len > 0)
        return handle_name(watch, event, directory->path);
    if (directory->path[0] == '\0' && (event->mask & ENDS)) {
        watch->ended = true;
        return watch->only || tell(watch, ACTION_REMOVE, "", true);
    }
    if (event->mask & IN_IGNORED) {
        free(directory->path);
        size_t after = (size_t)(directory_at(watch, directory_count(watch)) - directory) - 1;
        memmove(directory, directory + 1, after * sizeof *directory);
        buf_truncate(&watch->directories, watch->directories.len - sizeof *directory);
    }
    return true;
}

static bool follow(struct tree_watch *watch)
{
    alignas(struct inotify_event) char events[16 * KIB];
    struct channel *channel = &watch->task->channel;
    while (!watch->ended) {
        if (!channel_flush(channel) || !task_await(watch->task, watch->fd))
            return false;
        ssize_t len = read(watch->fd, events, sizeof events);
        if (len < 0 && errno != EAGAIN)
            return cannot_watch(watch, errno, watch->top);
        for (ssize_t at = 0; at < len && !watch->ended;) {
            const struct inotify_event *event = (const void *)(events + at);
            at += (ssize_t)(sizeof *event + event->len);
            if (!handle(watch, event))
                return false;
        }
    }
    return channel_write_end(channel);
}

static bool begin(struct tree_watch *watch, const char *path, char **real)
{
    struct stat status;
    if (!(*real = realpath(path, NULL)) || stat(*real, &status) != 0 ||
        (watch->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
        return cannot_watch(watch, errno, path);
    watch->only = S_ISDIR(status.st_mode) ? NULL : path_name(*real);
    watch->top = strndup(*real, watch->only ? (size_t)(watch->only - *real) : strlen(*real));
    if (!watch->top || !ignore_add(&watch->exclude, buf_text(&watch->exclude_lines), 0))
        return cannot_watch(watch, ENOMEM, path);
    watch->ready = explore(watch, NULL) && tell(watch, ACTION_NONE, "", !watch->only);
    return watch->ready;
}

bool fs_watch(struct file_task *task, struct json args)
{
    struct tree_watch watch = {.task = task, .fd = -1};
    const char *path;
    char *real = NULL;
    bool ok = arg_path(args, "path", &path, task->fault) &&
              arg_patterns(args, "exclude", &watch.exclude_lines, task->fault) &&
              begin(&watch, path, &real) && follow(&watch);
    drop_directories(&watch, "");
    close_fd(&watch.fd);
    ignore_free(&watch.exclude);
    buf_free(&watch.exclude_lines);
    buf_free(&watch.directories);
    buf_free(&watch.path);
    buf_free(&watch.full_path);
    free(watch.top);
    free(real);
    return ok;
}
