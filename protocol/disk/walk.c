#include "protocol/disk/walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"
#include "protocol/disk/ignore.h"

struct walker {
    const struct walk *walk;
    struct fault *fault;
    struct buf path; /* the lineage's prefix, then the way from the top */
    size_t prefix_len;
    struct ignore exclude, gitignore;
    char target[ENTRY_TARGET_MAX];
};

/* What a directory hands down to those in it. */
struct level {
    int depth;
    enum { GIT_OFF, GIT_RULES, GIT_TRACKED_ONLY } git;
    const struct git_index *index; /* of the nearest repository */
    size_t index_base;             /* how much of the path leads to that repository */
    size_t first_rule;             /* those before it belong to an outer repository */
    bool is_left_out;
};

struct names {
    struct buf text;
    const char **sorted;
    size_t count;
    bool has_git, has_gitignore;
};

static const char *relative_path(const struct walker *walker)
{
    return buf_text(&walker->path) + walker->prefix_len;
}

static bool cannot_read(const struct walker *walker, int error)
{
    const char *path = relative_path(walker);
    return fault_set_errno(walker->fault, error, "cannot read %s%s%s", walker->walk->top,
                           *path ? "/" : "", path);
}

/* A tree may change as it is walked: what has gone, or become something else, was not there. */
static bool forgive(const struct walker *walker, int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP || error == EINVAL ||
           (walker->walk->lenient && (error == EACCES || error == EPERM)) ||
           cannot_read(walker, error);
}

static bool is_listed(const struct walker *walker, DIR *directory, const char *name)
{
    if (name[0] != '.')
        return true;
    if (walker->walk->drafts == DRAFTS_SHOWN || !is_draft_name(name))
        return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
    if (walker->walk->drafts == DRAFTS_TIDIED)
        draft_remove_if_stale(dirfd(directory), name);
    return false;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool read_names(const struct walker *walker, DIR *directory, struct names *names)
{
    for (const struct dirent *item; errno = 0, (item = readdir(directory));) {
        if (!is_listed(walker, directory, item->d_name))
            continue;
        buf_add(&names->text, item->d_name, strlen(item->d_name) + 1);
        names->count++;
        names->has_git |= strcmp(item->d_name, ".git") == 0;
        names->has_gitignore |= strcmp(item->d_name, ".gitignore") == 0;
    }
    if (errno != 0 && !forgive(walker, errno))
        return false;
    names->sorted = malloc((names->count + 1) * sizeof *names->sorted);
    if (!names->sorted || names->text.failed)
        return cannot_read(walker, ENOMEM);
    const char *name = names->text.data;
    for (size_t i = 0; i < names->count; i++, name += strlen(name) + 1)
        names->sorted[i] = name;
    qsort(names->sorted, names->count, sizeof *names->sorted, compare_names);
    return true;
}

/* Takes in a directory's .gitignore, and its repository if it is the top of one. */
static bool read_rules(struct walker *walker, int directory, const struct names *names,
                       struct level *level, struct git_index *index)
{
    size_t base = walker->path.len + (level->depth > 0);
    struct buf lines = {0};
    bool ok = true;
    if (names->has_git) {
        const struct walk *walk = walker->walk;
        if (walk->user_rules &&
            !walk->user_rules(walk->top, relative_path(walker), &lines, walker->fault)) {
            buf_free(&lines);
            return false;
        }
        ok = git_load(directory, index, &lines);
        size_t first_rule = level->depth > 0 ? ignore_count(&walker->gitignore) : 0;
        *level = (struct level){level->depth, GIT_RULES, index, base, first_rule, false};
    }
    /* To go on without the rules could send out the very secrets that they name. */
    int error = 0;
    if (names->has_gitignore && !load_file(directory, ".gitignore", &lines) && errno != ENOENT)
        error = errno;
    if (!ok || lines.failed || !ignore_add(&walker->gitignore, buf_text(&lines), base))
        error = ENOMEM;
    buf_free(&lines);
    if (error != 0)
        path_append(&walker->path, ".gitignore");
    return error == 0 || cannot_read(walker, error);
}

/* Also sets what will hold inside, should it be a directory. */
static bool is_wanted(const struct walker *walker, const struct sighting *seen, struct level *inner)
{
    bool is_directory = seen->entry.type == ENTRY_DIRECTORY;
    if (ignore_matches(&walker->exclude, 0, seen->entry.path, is_directory))
        return false;
    if (inner->git == GIT_OFF || strcmp(seen->name, ".git") == 0) {
        inner->git = GIT_OFF;
        return true;
    }
    const char *path = walker->path.data;
    if (inner->git == GIT_RULES &&
        !ignore_matches(&walker->gitignore, inner->first_rule, path, is_directory))
        return true;
    inner->git = GIT_TRACKED_ONLY;
    return git_tracks(inner->index, path + inner->index_base);
}

static bool walk_name(struct walker *walker, int parent, const char *name, struct level level);

static bool walk_contents(struct walker *walker, DIR *directory, struct level level)
{
    struct names names = {0};
    struct git_index index = {0};
    size_t path_len = walker->path.len, rule_count = ignore_count(&walker->gitignore);
    int fd = dirfd(directory);
    bool ok = read_names(walker, directory, &names) &&
              (level.git == GIT_OFF || read_rules(walker, fd, &names, &level, &index));
    level.depth++;
    for (size_t i = 0; ok && i < names.count; i++) {
        ok = path_append(&walker->path, names.sorted[i])
                 ? walk_name(walker, fd, names.sorted[i], level)
                 : cannot_read(walker, ENOMEM);
        buf_truncate(&walker->path, path_len);
    }
    ignore_truncate(&walker->gitignore, rule_count);
    git_index_free(&index);
    buf_free(&names.text);
    free(names.sorted);
    return ok;
}

static bool enter(struct walker *walker, const struct sighting *seen, struct level level)
{
    if (level.depth > WALK_DEPTH_MAX)
        return fault_set(walker->fault, FAULT_LIMIT, "%.400s is more than %d directories deep",
                         walker->walk->top, WALK_DEPTH_MAX);
    int fd = openat(seen->parent, seen->name, OPEN_DIRECTORY | (level.depth ? O_NOFOLLOW : 0));
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (!directory) {
        close_fd(&fd);
        return *relative_path(walker) ? forgive(walker, errno) : cannot_read(walker, errno);
    }
    bool ok = walk_contents(walker, directory, level);
    closedir(directory);
    return ok;
}

static bool visit(struct walker *walker, struct sighting *seen, struct level level)
{
    const struct walk *walk = walker->walk;
    enum walk_verdict verdict = walk->visit(walk->user, seen);
    if (verdict != WALK_ON || seen->entry.type != ENTRY_DIRECTORY)
        return verdict != WALK_STOP;
    if (!enter(walker, seen, level))
        return false;
    seen->entry.path = relative_path(walker); /* the buffer may have moved */
    return !walk->leave || walk->leave(walk->user, seen) != WALK_STOP;
}

static bool walk_name(struct walker *walker, int parent, const char *name, struct level level)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return forgive(walker, errno);
    struct sighting seen = {entry_of(relative_path(walker), &status), &status, parent, name, false};
    if (level.is_left_out || !is_wanted(walker, &seen, &level)) {
        if (!walker->walk->shows_left_out)
            return true;
        seen.is_left_out = level.is_left_out = true;
        level.git = GIT_OFF;
    }
    if (seen.entry.type == ENTRY_SYMLINK) {
        ssize_t len = readlinkat(parent, name, walker->target, sizeof walker->target - 1);
        if (len < 0)
            return forgive(walker, errno);
        walker->target[len] = '\0';
        seen.entry.target = walker->target;
    }
    return visit(walker, &seen, level);
}

static bool walk_top(struct walker *walker, struct level level)
{
    struct stat status;
    const char *top = walker->walk->top;
    if (stat(top, &status) != 0)
        return cannot_read(walker, errno);
    if (!S_ISDIR(status.st_mode))
        return cannot_read(walker, ENOTDIR);
    struct sighting seen = {entry_of("", &status), &status, AT_FDCWD, top, false};
    return visit(walker, &seen, level);
}

static bool walk_start(struct walker *walker)
{
    const char *start = walker->walk->start;
    int top = open(walker->walk->top, OPEN_DIRECTORY);
    bool ok = top < 0 ? forgive(walker, errno)
              : !buf_add_text(&walker->path, start)
                  ? cannot_read(walker, ENOMEM)
                  : walk_name(walker, top, start, (struct level){.depth = 1});
    close_fd(&top);
    return ok;
}

static bool inherit(struct walker *walker, const struct lineage *lineage, struct git_index *index)
{
    int top = lineage->top.len > 0 ? open(lineage->top.data, OPEN_DIRECTORY) : -1;
    bool ok = (top < 0 || git_load(top, index, NULL)) &&
              ignore_add(&walker->gitignore, buf_text(&lineage->rules), 0) &&
              buf_add_text(&walker->path, buf_text(&lineage->prefix));
    walker->prefix_len = walker->path.len;
    close_fd(&top);
    return ok;
}

bool walk_tree(const struct walk *walk, struct fault *fault)
{
    struct walker walker = {.walk = walk, .fault = fault};
    struct lineage found = {0};
    struct git_index index = {0};
    bool ok = ignore_add(&walker.exclude, walk->exclude ? walk->exclude : "", 0);
    if (ok && walk->gitignore)
        ok = (walk->lineage || lineage_find(&found, walk->top)) &&
             inherit(&walker, walk->lineage ? walk->lineage : &found, &index);

    struct level level = {.git = walk->gitignore ? GIT_RULES : GIT_OFF, .index = &index};
    ok = !ok           ? cannot_read(&walker, ENOMEM)
         : walk->start ? walk_start(&walker)
                       : walk_top(&walker, level);
    git_index_free(&index);
    lineage_free(&found);
    ignore_free(&walker.exclude);
    ignore_free(&walker.gitignore);
    buf_free(&walker.path);
    return ok;
}
