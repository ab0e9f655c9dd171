#include "host/project/sync/lookout.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/files/git/repository.h"
#include "protocol/disk/disk.h"

#define LINKS_MAX 40 /* in one path, as for Linux */

struct search {
    struct lookout *lookout;
    const char *folder;
    struct file_op local;
    struct string_list leads;   /* absolute paths that are run unasked */
    struct string_list entered; /* the real directories among them */
    const char *top;            /* of the walk in hand */
    struct buf folded;          /* scratch */
};

static bool no_memory(struct search *search)
{
    return fault_set(&search->local.channel.fault, FAULT_NO_MEMORY, "out of memory");
}

static bool has(const struct string_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static const char *fold(struct search *search, const char *path)
{
    buf_truncate(&search->folded, 0);
    fold_path(&search->folded, path);
    return buf_text(&search->folded);
}

/* ---- Walking ---- */

static enum walk_verdict go_on(struct search *search, enum walk_verdict verdict)
{
    return search->local.channel.ops->pulse(&search->local.channel) ? verdict : WALK_STOP;
}

static void add_lead(struct search *search, const struct sighting *seen)
{
    string_list_printf(&search->leads, "%s/%s", search->top, seen->entry.path);
}

/* True of what holds so much that it is not searched. */
static bool is_bulk(struct search *search, const struct sighting *seen)
{
    return strcmp(seen->name, ".git") == 0 || strcmp(seen->name, "worktrees") == 0 ||
           opinion_on(&search->lookout->installed, seen->name, true) == OPINION_YES;
}

static enum walk_verdict note_symlink(void *user, const struct sighting *seen)
{
    if (is_bulk(user, seen))
        return WALK_PAST;
    if (seen->entry.type == ENTRY_SYMLINK)
        add_lead(user, seen);
    return go_on(user, WALK_ON);
}

/* Only a directory or a symlink can lead to a place that its own name does not tell. */
static bool note_if_guarded(struct search *search, const struct sighting *seen)
{
    const struct lookout *lookout = search->lookout;
    bool is_link = seen->entry.type == ENTRY_SYMLINK;
    if ((!is_link && seen->entry.type != ENTRY_DIRECTORY) || is_bulk(search, seen))
        return false;
    const char *path = fold(search, seen->entry.path);
    if (opinion_on(&lookout->guarded, path, true) != OPINION_YES &&
        !(is_link && opinion_on(&lookout->ways, path, true) == OPINION_YES))
        return false;
    add_lead(search, seen);
    return true;
}

static enum walk_verdict note_above(void *user, const struct sighting *seen)
{
    if (!*seen->entry.path)
        return WALK_ON;
    note_if_guarded(user, seen);
    return WALK_PAST;
}

static bool is_wrapper(struct search *search, const struct entry *entry)
{
    char path[PATH_MAX], head[sizeof GW_WRAPPER_HEAD - 1];
    if (entry->type != ENTRY_FILE || !(entry->mode & S_IXUSR) ||
        snprintf(path, sizeof path, "%s/%s", search->top, entry->path) >= (int)sizeof path)
        return false;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is = fd >= 0 && read(fd, head, sizeof head) == sizeof head &&
              memcmp(head, GW_WRAPPER_HEAD, sizeof head) == 0;
    close_fd(&fd);
    return is;
}

static enum walk_verdict note_inside(void *user, const struct sighting *seen)
{
    struct search *search = user;
    const char *path = seen->entry.path;
    if (!*path)
        return WALK_ON;
    note_if_guarded(search, seen);
    if (is_wrapper(search, &seen->entry))
        add_lead(search, seen);
    if (strcmp(seen->name, "HEAD") == 0) { /* of a bare repository */
        int len = (int)(path_name(path) - path);
        string_list_printf(&search->leads, "%s/%.*sconfig", search->top, len, path);
        string_list_printf(&search->leads, "%s/%.*shooks", search->top, len, path);
    }
    if (manifest_find(&search->lookout->files, path))
        return go_on(search, WALK_ON);
    return manifest_add(&search->lookout->hidden, &seen->entry, &search->local.channel.fault)
               ? WALK_PAST
               : WALK_STOP;
}

static bool walk(struct search *search, const char *top,
                 enum walk_verdict (*visit)(void *user, const struct sighting *seen))
{
    search->top = top;
    struct walk walk = {.top = top, .lenient = true, .visit = visit, .user = search};
    return access(top, R_OK | X_OK) != 0 || walk_tree(&walk, &search->local.channel.fault);
}

/* ---- What git runs ---- */

static bool names_program(const char *key)
{
    static const char *const keys[] = {
        "core.fsmonitor",  "core.editor",    "core.pager",         "core.sshcommand",
        "core.askpass",    "filter.*",       "diff.external",      "diff.*.command",
        "diff.*.textconv", "merge.*.driver", "credential.*helper", "gpg.*program",
        "hook.*.command",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (fnmatch(keys[i], key, 0) == 0)
            return true;
    return false;
}

static bool add_path(struct search *search, const char *path, const char *base, bool only_file)
{
    struct buf full = {0};
    struct stat status;
    bool ok = git_config_path(&full, path, base) || no_memory(search);
    if (ok && (!only_file || (stat(full.data, &status) == 0 && S_ISREG(status.st_mode))))
        string_list_add(&search->leads, full.data);
    buf_free(&full);
    return ok;
}

static bool add_words(struct search *search, const char *command, const char *top)
{
    char *words = strdup(command), *rest = words;
    bool ok = words || no_memory(search);
    for (const char *word; ok && (word = strtok_r(rest, " \t\"'!;&|=", &rest));)
        ok = add_path(search, word, top, true);
    free(words);
    return ok;
}

static bool add_repository(struct search *search, const char *top,
                           const struct repository *repository)
{
    const char *common = repository->common;
    struct git_config config = {0};
    bool ok = git_config_read(&config, repository->own, common, &search->local.channel.fault) &&
              add_path(search, "hooks", common, false) && add_path(search, "config", common, false);
    for (struct git_setting setting = {0}; ok && git_config_next(&config, &setting);) {
        if (strcmp(setting.key, "core.hookspath") == 0 && *setting.value)
            ok = add_path(search, setting.value, top, false);
        else if (fnmatch("include*.path", setting.key, 0) == 0)
            ok = add_path(search, setting.value, common, false);
        else if (names_program(setting.key))
            ok = add_words(search, setting.value, top);
    }
    git_config_free(&config);
    return ok;
}

static bool add_repositories(struct search *search, const char *top, const struct manifest *files)
{
    struct repositories found = {0};
    struct buf path = {0};
    bool ok = repositories_find(&found, top, files, &search->local.channel.fault);
    for (size_t i = 0; ok && i < found.count; i++) {
        buf_clear(&path);
        ok = !found.items[i].own || (buf_printf(&path, "%s/%s", top, buf_text(&found.items[i].path))
                                         ? add_repository(search, path.data, &found.items[i])
                                         : no_memory(search));
    }
    repositories_free(&found);
    buf_free(&path);
    return ok;
}

/* The folder may be a part of a repository, whose hooks and settings lead into it. */
static bool look_above(struct search *search)
{
    struct lineage lineage = {0};
    struct manifest only_top = {0};
    struct buf path = {0};
    bool ok = (lineage_find(&lineage, search->folder) && buf_add_text(&path, search->folder)) ||
              no_memory(search);
    while (ok && lineage.top.len > 0 && path.len > lineage.top.len) {
        buf_truncate(&path, max_u64((size_t)(path_name(path.data) - path.data) - 1, 1));
        ok = walk(search, path.data, note_above);
    }
    ok = ok &&
         (lineage.top.len == 0 || (manifest_add(&only_top, manifest_at(&search->lookout->files, 0),
                                                &search->local.channel.fault) &&
                                   add_repositories(search, lineage.top.data, &only_top)));
    lineage_free(&lineage);
    manifest_free(&only_top);
    buf_free(&path);
    return ok;
}

/* ---- Following ---- */

static bool is_inside(const struct search *search, const char *real)
{
    return strcmp(real, search->folder) == 0 || path_is_below(real, search->folder);
}

static void note(struct search *search, struct string_list *list, const char *real)
{
    if (!is_inside(search, real))
        return;
    const char *below = real + strlen(search->folder);
    const char *folded = fold(search, below + (*below == '/'));
    if (!has(list, folded))
        string_list_add(list, folded);
}

/* As realpath() would, but it notes each name on the way, and goes on where there is none yet. */
static void resolve(struct search *search, const char *path, struct buf *real, int *links)
{
    char target[PATH_MAX];
    if (*path == '/')
        buf_truncate(real, 0);
    for (size_t len; *(path += strspn(path, "/")); path += len) {
        size_t parent_len = real->len;
        len = strcspn(path, "/");
        if (len == 2 && strncmp(path, "..", len) == 0 && real->len > 0)
            buf_truncate(real, (size_t)(path_name(real->data) - real->data) - 1);
        if (len <= 2 && strspn(path, ".") == len)
            continue;
        if (!buf_printf(real, "/%.*s", (int)len, path))
            return;
        ssize_t got = *links < LINKS_MAX ? readlink(real->data, target, sizeof target - 1) : -1;
        note(search, got < 0 ? &search->lookout->passages : &search->lookout->places, real->data);
        if (got < 0)
            continue;
        target[got] = '\0';
        ++*links;
        buf_truncate(real, parent_len);
        resolve(search, target, real, links);
    }
}

/* A directory that a symlink leads to outside the folder is the user's own, and may be huge. */
static bool follow(struct search *search, const char *lead)
{
    struct buf real = {0};
    struct stat status;
    int links = 0;
    resolve(search, lead, &real, &links);
    bool ok = !real.failed || no_memory(search);
    const char *path = buf_text(&real);
    note(search, &search->lookout->places, path);
    if (ok && (links == 0 || is_inside(search, path) || strcmp(path_name(lead), "hooks") == 0) &&
        stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !has(&search->entered, path))
        ok = string_list_add(&search->entered, path) ? walk(search, path, note_symlink)
                                                     : no_memory(search);
    buf_free(&real);
    return ok;
}

static bool search_all(struct search *search, const struct string_list *given)
{
    struct lookout *lookout = search->lookout;
    char here[PATH_MAX];
    bool ok = (opinions_read(&lookout->guarded, guarded_names, 0) &&
               opinions_read(&lookout->installed, installed_names, 0) &&
               opinions_read(&lookout->ways, way_names, 0)) ||
              no_memory(search);
    for (size_t i = 0; ok && i < given->count; i++)
        ok = add_path(search, given->items[i], getcwd(here, sizeof here) ? here : "/", false);
    ok = ok && walk(search, search->folder, note_inside) &&
         add_repositories(search, search->folder, &lookout->files) && look_above(search);
    for (size_t i = 0; ok && i < search->leads.count; i++) /* the list grows meanwhile */
        ok = follow(search, search->leads.items[i]);
    return ok && (!(search->leads.failed || search->folded.failed || lookout->places.failed ||
                    lookout->passages.failed) ||
                  no_memory(search));
}

gw_code lookout_take(struct lookout *lookout, const gw_sync *sync, gw_error *error)
{
    struct search search = {.lookout = lookout, .folder = sync->folder};
    file_op_init(&search.local, sync->view->client);
    /* All that is listed counts as shared, since this is no time to warn of what will be sent. */
    gw_code code = sync_list(sync, &lookout->files, &lookout->files, error);
    if (!code && !search_all(&search, &sync->guard))
        code = file_op_explain(&search.local, error);
    file_op_close(&search.local);
    string_list_free(&search.leads);
    string_list_free(&search.entered);
    buf_free(&search.folded);
    return code;
}

void lookout_free(struct lookout *lookout)
{
    ignore_free(&lookout->guarded.rules);
    ignore_free(&lookout->installed.rules);
    ignore_free(&lookout->ways.rules);
    manifest_free(&lookout->files);
    manifest_free(&lookout->hidden);
    string_list_free(&lookout->places);
    string_list_free(&lookout->passages);
}
