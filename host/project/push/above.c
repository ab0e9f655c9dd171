#include "host/project/push/above.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/ignore.h"

#define HOPS_MAX 5 /* from one file to another that it names, as in Claude Code */
#define BLANKS   " \t\r\n"

static const char *const looked_for[] = {
    "CLAUDE.md",          "CLAUDE.local.md", ".claude",     ".mcp.json",      "AGENTS.md",
    "AGENTS.override.md", ".agents",         ".codex",      "GEMINI.md",      ".gemini",
    ".editorconfig",      ".gitignore",      ".gitmodules", ".gitattributes", ".opencode",
    "opencode.json",      "opencode.jsonc",
};

struct above_search {
    const char *top;
    struct buf folder; /* from the top */
    struct ignore exclude;
    struct buf named; /* paths from the top that the files found so far lead to, each with a NUL */
};

static bool is_within(const char *path, const char *directory)
{
    return strcmp(path, directory) == 0 || path_is_below(path, directory);
}

static bool is_looked_for(const struct above_search *search, const char *path)
{
    /* The first name that leaves the way to the folder. */
    const char *name = path;
    for (size_t i = 0; path[i] && path[i] == search->folder.data[i]; i++)
        if (path[i] == '/')
            name = path + i + 1;
    for (size_t i = 0; i < COUNT_OF(looked_for); i++)
        if (is_within(name, looked_for[i]))
            return true;
    return false;
}

/* With `or_on_the_way`, also a directory that leads to such a path. */
static bool is_named(const struct above_search *search, const char *path, bool or_on_the_way)
{
    const char *start = buf_text(&search->named);
    for (const char *at = start; at < start + search->named.len; at += strlen(at) + 1)
        if (is_within(path, at) || (or_on_the_way && path_is_below(at, path)))
            return true;
    return false;
}

/* Claude Code keeps worktrees under .claude. */
static bool is_repository(const struct sighting *seen)
{
    int fd = openat(seen->parent, seen->name, OPEN_DIRECTORY | O_NOFOLLOW);
    bool found = fd >= 0 && faccessat(fd, ".git", F_OK, 0) == 0;
    close_fd(&fd);
    return found;
}

static enum walk_verdict choose(void *user, const struct sighting *seen)
{
    const struct above_search *search = user;
    const char *path = seen->entry.path;
    bool is_directory = seen->entry.type == ENTRY_DIRECTORY;
    if (!*path || path_is_below(search->folder.data, path))
        return WALK_ON;
    bool wanted = !is_within(path, search->folder.data) &&
                  (is_looked_for(search, path) || is_named(search, path, true)) &&
                  !ignore_matches(&search->exclude, 0, path, is_directory) &&
                  !(is_directory && is_repository(seen));
    return wanted ? WALK_ON : WALK_PAST;
}

/* Notes where `target` leads from beside `file`, if that is elsewhere in the repository. */
static void follow(struct above_search *search, const char *file, const char *target, size_t len,
                   bool only_files)
{
    struct buf path = {0};
    struct stat status;
    bool ok = buf_printf(&path, "%s/%.*s%.*s", search->top, (int)(path_name(file) - file), file,
                         (int)len, target);
    char *real = ok && *target != '/' ? realpath(path.data, NULL) : NULL;
    if (real && path_is_below(real, search->top) && stat(real, &status) == 0 &&
        (!only_files || S_ISREG(status.st_mode))) {
        const char *found = real + strlen(search->top) + 1;
        if (!is_named(search, found, false) && !is_looked_for(search, found) &&
            !is_within(found, search->folder.data))
            buf_add(&search->named, found, strlen(found) + 1);
    }
    search->named.failed |= !ok;
    free(real);
    buf_free(&path);
}

/* Instructions take in another file with @PATH. */
static void follow_imports(struct above_search *search, const char *file)
{
    struct buf path = {0}, text = {0};
    if (buf_printf(&path, "%s/%s", search->top, file) && load_file(AT_FDCWD, path.data, &text))
        for (const char *at = buf_text(&text); *(at += strspn(at, BLANKS));) {
            size_t len = strcspn(at, BLANKS);
            if (*at == '@')
                follow(search, file, at + 1, len - 1, true);
            at += len;
        }
    search->named.failed |= path.failed || text.failed;
    buf_free(&path);
    buf_free(&text);
}

static void follow_all(struct above_search *search, const struct manifest *found)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct entry *entry = manifest_at(found, i);
        const char *suffix = strrchr(entry->path, '.');
        if (entry->type == ENTRY_SYMLINK)
            follow(search, entry->path, entry->target, strlen(entry->target), false);
        else if (entry->type == ENTRY_FILE && suffix && strcmp(suffix, ".md") == 0)
            follow_imports(search, entry->path);
    }
}

static gw_code find(gw_client *client, struct above_search *search, const struct walk *inner,
                    struct manifest *found, gw_error *error)
{
    struct walk walk = {
        .top = search->top,
        .gitignore = true,
        .user_rules = inner->user_rules,
        .visit = choose,
        .user = search,
    };
    for (int hops = 0;; hops++) {
        size_t known = search->named.len;
        manifest_free(found);
        gw_code code = scan_host(client, &walk, found, error);
        if (code)
            return code;
        follow_all(search, found);
        if (search->named.failed)
            return fail_no_memory(error);
        if (search->named.len == known || hops == HOPS_MAX)
            return GW_OK;
    }
}

static gw_code graft(const struct manifest *above, const char *folder, struct manifest *files,
                     gw_error *error)
{
    struct manifest all = {0};
    struct buf path = {0};
    struct fault fault = {0};
    size_t next = 0;
    bool ok = true;
    while (ok && next < above->count && path_compare(manifest_at(above, next)->path, folder) < 0)
        ok = manifest_add(&all, manifest_at(above, next++), &fault);
    for (size_t i = 0; ok && i < files->count; i++) {
        struct entry entry = *manifest_at(files, i);
        buf_clear(&path);
        ok = buf_add_text(&path, folder) && path_append(&path, entry.path);
        entry.path = path.data;
        ok = ok && manifest_add(&all, &entry, &fault);
    }
    while (ok && next < above->count)
        ok = manifest_add(&all, manifest_at(above, next++), &fault);
    buf_free(&path);
    manifest_free(files);
    *files = all;
    return ok                     ? GW_OK
           : fault_is_set(&fault) ? fail_with_fault(error, &fault)
                                  : fail_no_memory(error);
}

gw_code add_what_is_above(gw_client *client, const struct walk *walk, struct manifest *files,
                          gw_error *error)
{
    const struct lineage *lineage = walk->lineage;
    struct above_search search = {.top = lineage->top.data};
    struct manifest found = {0};
    gw_code code = buf_add(&search.folder, lineage->prefix.data, lineage->prefix.len - 1) &&
                           ignore_add(&search.exclude, walk->exclude, 0)
                       ? find(client, &search, walk, &found, error)
                       : fail_no_memory(error);
    if (!code)
        code = graft(&found, search.folder.data, files, error);
    manifest_free(&found);
    ignore_free(&search.exclude);
    buf_free(&search.folder);
    buf_free(&search.named);
    return code;
}
