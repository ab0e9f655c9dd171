#include "host/files/git/repository.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/ignore.h"

static bool no_memory(struct fault *fault)
{
    return fault_set(fault, FAULT_NO_MEMORY, "no memory to read a repository");
}

/* The real path of a directory, or NULL unless it holds `name`. */
static char *resolve(const char *top, const char *directory, const char *name)
{
    struct buf path = {0};
    bool ok = (*directory == '/' || buf_add_text(&path, top)) && path_append(&path, directory);
    char *real = ok ? realpath(path.data, NULL) : NULL;
    if (real && !(path_append(&path, name) && access(path.data, F_OK) == 0)) {
        free(real);
        real = NULL;
    }
    buf_free(&path);
    return real;
}

/* Sets `own` and `common`, and reads the index if asked. False when out of memory. */
static bool locate(struct repository *repository, const char *directory, bool with_index)
{
    struct buf own = {0}, common = {0};
    int top = open(directory, OPEN_DIRECTORY);
    bool ok = top < 0 || (git_locate(top, &own, &common) &&
                          (!with_index || git_load(top, &repository->index, NULL)));
    if (ok && top >= 0 && (repository->common = resolve(directory, common.data, "objects")))
        repository->own = resolve(directory, own.data, "HEAD");
    close_fd(&top);
    buf_free(&own);
    buf_free(&common);
    return ok;
}

static void repository_free(struct repository *repository)
{
    buf_free(&repository->path);
    free(repository->own);
    free(repository->common);
    git_index_free(&repository->index);
}

static bool add_repository(struct repositories *found, const char *directory, const char *path)
{
    struct repository *items = realloc(found->items, (found->count + 1) * sizeof *items);
    if (!items)
        return false;
    found->items = items;
    struct repository *added = &items[found->count++];
    *added = (struct repository){0};
    return buf_add_text(&added->path, path) && locate(added, directory, true);
}

bool repositories_find(struct repositories *found, const char *top, const struct manifest *files,
                       struct fault *fault)
{
    struct buf path = {0};
    struct stat status;
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        const struct entry *entry = manifest_at(files, i);
        if (entry->type != ENTRY_DIRECTORY)
            continue;
        buf_clear(&path);
        ok = buf_printf(&path, "%s/%s/.git", top, entry->path);
        if (ok && lstat(path.data, &status) == 0) {
            buf_truncate(&path, path.len - strlen("/.git"));
            ok = add_repository(found, path.data, entry->path);
        }
    }
    buf_free(&path);
    return ok || no_memory(fault);
}

void repositories_free(struct repositories *repositories)
{
    for (size_t i = 0; i < repositories->count; i++)
        repository_free(&repositories->items[i]);
    free(repositories->items);
    *repositories = (struct repositories){0};
}

bool repositories_track(const struct repositories *repositories, const char *path)
{
    for (size_t i = repositories->count; i-- > 0;) {
        const struct repository *repository = &repositories->items[i];
        size_t len = repository->path.len;
        if (len == 0 || path_is_below(path, repository->path.data))
            return git_tracks(&repository->index, path + len + (len > 0));
    }
    return false;
}

/* ---- The user's own ignore rules ---- */

static bool add_rules_in(struct buf *file, struct buf *lines, struct fault *fault)
{
    size_t before = lines->len;
    bool ok = (!file->failed || no_memory(fault)) && load_optional(buf_text(file), lines, fault) &&
              (lines->len == before || buf_add_char(lines, '\n') || no_memory(fault));
    buf_free(file);
    return ok;
}

static bool add_user_rules(const char *directory, const struct repository *repository,
                           struct buf *lines, struct fault *fault)
{
    struct git_config config = {0};
    struct buf file = {0};
    bool ok = git_config_read(&config, repository->own, repository->common, fault);
    if (ok) {
        const char *named = git_config_get(&config, "core.excludesfile");
        if (named)
            git_config_path(&file, named, directory);
        else
            git_config_user_file(&file, "ignore");
        ok = add_rules_in(&file, lines, fault);
    }
    git_config_free(&config);
    if (!ok || !repository->own)
        return ok;
    /* A walk reads this too, but not through a symlink, as git does. */
    buf_printf(&file, "%s/info/exclude", repository->common);
    return add_rules_in(&file, lines, fault);
}

bool user_rules(const char *top, const char *path, struct buf *lines, struct fault *fault)
{
    struct repository repository = {0};
    struct buf directory = {0};
    bool ok = (buf_add_text(&directory, top) && path_append(&directory, path) &&
               locate(&repository, directory.data, false)) ||
              no_memory(fault);
    ok = ok && add_user_rules(directory.data, &repository, lines, fault);
    repository_free(&repository);
    buf_free(&directory);
    return ok;
}

static bool ignores_the_way(const struct ignore *rules, char *prefix)
{
    bool ignored = false;
    for (char *slash = prefix; !ignored && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        ignored = ignore_matches(rules, 0, prefix, true);
    }
    return ignored;
}

static bool put_user_rules_first(struct lineage *lineage, const char *top, struct fault *fault)
{
    struct buf rules = {0};
    bool ok = user_rules(top, "", &rules, fault) &&
              (buf_add_text(&rules, buf_text(&lineage->rules)) || no_memory(fault));
    buf_free(&lineage->rules);
    lineage->rules = rules;
    return ok;
}

bool lineage_find_for_user(struct lineage *lineage, const char *directory, struct fault *fault)
{
    if (!lineage_find(lineage, directory))
        return no_memory(fault);
    if (lineage->prefix.len > 0) {
        struct ignore rules = {0};
        bool ok = put_user_rules_first(lineage, lineage->top.data, fault) &&
                  (ignore_add(&rules, buf_text(&lineage->rules), 0) || no_memory(fault));
        bool belongs = ok && !ignores_the_way(&rules, lineage->prefix.data);
        ignore_free(&rules);
        if (!ok || belongs)
            return ok;
        lineage_free(lineage);
    }
    return put_user_rules_first(lineage, directory, fault);
}

bool lineage_is_of_part(const struct lineage *lineage)
{
    const char *given = getenv("HOME"), *top = buf_text(&lineage->top);
    char *home = given ? realpath(given, NULL) : NULL;
    bool holds_home = home && (strcmp(home, top) == 0 || path_is_below(home, top));
    free(home);
    return lineage->prefix.len > 0 && !holds_home;
}
