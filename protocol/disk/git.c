#include "protocol/disk/git.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"
#include "protocol/disk/ignore.h"

/* Reads the path that `file` holds after `label`. A relative one starts at `path`. */
static bool follow(int top, const char *file, const char *label, struct buf *path)
{
    struct buf text = {0};
    bool found = load_file(top, file, &text) && text.len > strlen(label) &&
                 strncmp(text.data, label, strlen(label)) == 0;
    if (found) {
        text.data[strcspn(text.data, "\r\n")] = '\0';
        if (text.data[strlen(label)] == '/')
            buf_truncate(path, 0);
        path_append(path, text.data + strlen(label));
    }
    path->failed |= text.failed;
    buf_free(&text);
    return found;
}

bool git_locate(int top, struct buf *own, struct buf *common)
{
    /* In a submodule or a linked worktree, .git is a file that says where the directory is. */
    if (!follow(top, ".git", "gitdir: ", own))
        buf_add_text(own, ".git");
    struct buf file = {0};
    if (buf_printf(&file, "%s/commondir", buf_text(own)) && buf_add_text(common, buf_text(own)))
        follow(top, file.data, "", common);
    bool ok = !file.failed && !own->failed && !common->failed;
    buf_free(&file);
    return ok;
}

bool git_load(int top, struct git_index *index, struct buf *rules)
{
    struct buf own = {0}, common = {0};
    bool ok = git_locate(top, &own, &common) && path_append(&common, "info/exclude");
    int git = ok ? openat(top, own.data, OPEN_DIRECTORY) : -1;
    if (git >= 0 && index)
        ok = git_index_read(git, index);
    if (git >= 0 && rules && load_file(top, common.data, rules))
        buf_add_char(rules, '\n');
    close_fd(&git);
    buf_free(&own);
    buf_free(&common);
    return ok;
}

/* Shortens the absolute `path` to the nearest directory that holds .git. */
static bool climb_to_top(struct buf *path)
{
    while (path->len > 0) {
        size_t len = path->len;
        bool found = path_append(path, ".git") && access(path->data, F_OK) == 0;
        buf_truncate(path, len);
        if (found || path->failed)
            return found;
        buf_truncate(path, (size_t)(path_name(path->data) - path->data) - 1);
    }
    return false;
}

/* Gathers the rules on the way down from the top. False if they ignore a directory on that way. */
static bool descend(struct lineage *lineage, int top, const char *way)
{
    struct buf *prefix = &lineage->prefix, text = {0};
    struct ignore ignore = {0};
    bool ok = git_load(top, NULL, &lineage->rules), ignored = false;
    for (size_t depth = 0; ok && !ignored && *way; depth++) {
        size_t base = prefix->len, len = strcspn(way, "/");
        buf_clear(&text);
        if (buf_add_text(prefix, ".gitignore") && load_file(top, prefix->data, &text))
            ignore_lift(buf_text(&text), depth, &lineage->rules);
        buf_truncate(prefix, base);

        ignore_truncate(&ignore, 0);
        ok = buf_add(prefix, way, len) && ignore_add(&ignore, buf_text(&lineage->rules), 0);
        ignored = ok && ignore_matches(&ignore, 0, prefix->data, true);
        buf_add_char(prefix, '/');
        way += len + (way[len] == '/');
    }
    lineage->rules.failed |= !ok || text.failed;
    ignore_free(&ignore);
    buf_free(&text);
    return !ignored;
}

bool lineage_find(struct lineage *lineage, const char *directory)
{
    char *real = realpath(directory, NULL);
    if (!real)
        return true; /* whoever opens it will say why */
    int top = -1;
    if (buf_add_text(&lineage->top, real) && climb_to_top(&lineage->top) &&
        lineage->top.len < strlen(real))
        top = open(lineage->top.data, OPEN_DIRECTORY);
    bool inherits = top >= 0 && descend(lineage, top, real + lineage->top.len + 1);
    bool ok = !lineage->top.failed && !lineage->prefix.failed && !lineage->rules.failed;
    if (!inherits)
        lineage_free(lineage);
    close_fd(&top);
    free(real);
    return ok;
}

void lineage_free(struct lineage *lineage)
{
    buf_free(&lineage->top);
    buf_free(&lineage->prefix);
    buf_free(&lineage->rules);
}
