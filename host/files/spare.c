#include "host/files/spare.h"

#include <string.h>

#include "host/files/carry.h"
#include "host/files/git/repository.h"

/* False also when out of memory, which the scratch `path` then says. */
static bool exists(struct buf *path, const char *top, const char *below)
{
    struct stat status;
    buf_truncate(path, 0);
    return buf_printf(path, "%s/%s", top, below) && lstat(path->data, &status) == 0;
}

/* True if `other` has the directory that `path` is in, but not `path`. */
static bool lacks(const struct manifest *other, const char *path)
{
    if (manifest_find(other, path))
        return false;
    const struct entry *parent = manifest_find_parent(other, path);
    return parent && parent->type == ENTRY_DIRECTORY;
}

static void spare(const struct sparing *sparing, struct entry *entry, bool hidden_on_host)
{
    entry->action = ACTION_REMOVE;
    if (hidden_on_host != sparing->upward)
        loop_log(sparing->client->loop, GW_LOG_INFO, "left %s alone, which git ignores %s",
                 entry->path, hidden_on_host ? "here" : "in the sandbox");
}

static gw_code spare_hidden_on_host(const struct sparing *sparing, gw_error *error)
{
    struct buf path = {0};
    for (size_t i = 0; i < sparing->sandbox->count; i++) {
        struct entry *entry = manifest_at(sparing->sandbox, i);
        if (lacks(sparing->host, entry->path) && exists(&path, sparing->host_top, entry->path))
            spare(sparing, entry, true);
    }
    bool failed = path.failed;
    buf_free(&path);
    return failed ? fail_no_memory(error) : GW_OK;
}

/* A sandbox that was sent no .git cannot know that a file is tracked, and so not ignored. */
static gw_code spare_untracked(const struct sparing *sparing, const struct manifest *found,
                               gw_error *error)
{
    struct repositories repositories = {0};
    struct fault fault;
    bool ok = true, has_looked = !sparing->upward;
    for (size_t i = 0; ok && i < found->count; i++) {
        const struct entry *there = manifest_at(found, i);
        if (there->type == ENTRY_MISSING)
            continue;
        ok = has_looked ||
             repositories_find(&repositories, sparing->host_top, sparing->host, &fault);
        has_looked = true;
        if (ok && !repositories_track(&repositories, there->path))
            spare(sparing, manifest_find(sparing->host, there->path), false);
    }
    repositories_free(&repositories);
    return ok ? GW_OK : fail_with_fault(error, &fault);
}

static gw_code spare_hidden_in_sandbox(const struct sparing *sparing, gw_error *error)
{
    struct manifest doubtful = {0}, found = {0};
    struct fault fault;
    gw_code code = GW_OK;
    for (size_t i = 0; !code && i < sparing->host->count; i++) {
        const struct entry *entry = manifest_at(sparing->host, i);
        if (lacks(sparing->sandbox, entry->path) && !manifest_add(&doubtful, entry, &fault))
            code = fail_with_fault(error, &fault);
    }
    if (!code)
        code = fetch_digests(sparing->client, sparing->sandbox_top, &doubtful, &found, error);
    if (!code)
        code = spare_untracked(sparing, &found, error);
    manifest_free(&doubtful);
    manifest_free(&found);
    return code;
}

static gw_code drop_marked(const struct sparing *sparing, gw_error *error)
{
    gw_code code = scan_drop_marked(sparing->host, error);
    return code ? code : scan_drop_marked(sparing->sandbox, error);
}

gw_code spare_ignored(const struct sparing *sparing, gw_error *error)
{
    gw_code code = GW_OK;
    if (!sparing->upward || sparing->deletes)
        code = spare_hidden_on_host(sparing, error);
    if (!code && (sparing->upward || sparing->deletes))
        code = spare_hidden_in_sandbox(sparing, error);
    return code ? code : drop_marked(sparing, error);
}

gw_code spare_repositories(const struct sparing *sparing, gw_error *error)
{
    struct buf path = {0};
    for (size_t i = 0; i < sparing->sandbox->count; i++) {
        const char *mark = manifest_at(sparing->sandbox, i)->path;
        if (strcmp(path_name(mark), GIT_COPY_MARK) != 0)
            continue;
        struct entry *git = manifest_find_parent(sparing->sandbox, mark);
        if (!git || strcmp(path_name(git->path), ".git") != 0 ||
            !exists(&path, sparing->host_top, git->path) || exists(&path, sparing->host_top, mark))
            continue;
        struct entry *ours = manifest_find(sparing->host, git->path);
        git->action = ACTION_REMOVE;
        if (ours)
            ours->action = ACTION_REMOVE;
        loop_log(sparing->client->loop, GW_LOG_INFO,
                 "left %s alone: the sandbox's was made by a push, and is no mirror of yours",
                 git->path);
    }
    bool failed = path.failed;
    buf_free(&path);
    return failed ? fail_no_memory(error) : drop_marked(sparing, error);
}
