#include "host/project/push/withhold.h"

#include <fnmatch.h>
#include <string.h>

#include "host/files/git/config.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/ignore.h"

/* How these files of ours begin, in every version. */
#define RECORDING_START "\367GWRCRD\n"
#define SAVED_START     "{\"version\":"

struct sieve {
    const struct withholding *how;
    const struct manifest *files;
    struct ignore include;
    struct buf path; /* scratch */
};

static const char *host_path(struct sieve *sieve, const struct entry *entry)
{
    buf_truncate(&sieve->path, 0);
    buf_printf(&sieve->path, "%s/%s", sieve->how->top, entry->path);
    return buf_text(&sieve->path);
}

static bool is_included(const struct sieve *sieve, const struct entry *entry)
{
    const char *folder = sieve->how->folder;
    return (!*folder || path_is_below(entry->path, folder)) &&
           ignore_matches(&sieve->include, 0, entry->path + strlen(folder) + (*folder != '\0'),
                          entry->type == ENTRY_DIRECTORY);
}

static bool is_tracked(const struct sieve *sieve, const struct entry *entry)
{
    return repositories_track(sieve->how->repositories, entry->path);
}

/* The folder that was asked for cannot be left out, nor the way to it. */
static bool is_needed(const struct sieve *sieve, const struct entry *entry)
{
    const char *folder = sieve->how->folder;
    return !*entry->path || strcmp(entry->path, folder) == 0 || path_is_below(folder, entry->path);
}

static bool is_withheld(const struct sieve *sieve, const struct entry *entry)
{
    while (entry && entry->action != ACTION_REMOVE)
        entry = manifest_find_parent(sieve->files, entry->path);
    return entry != NULL;
}

static bool is_news(const struct sieve *sieve, const struct entry *entry)
{
    return !sieve->how->shared || !manifest_find(sieve->how->shared, entry->path);
}

static void withhold(const struct sieve *sieve, struct entry *entry, const char *what)
{
    if (is_needed(sieve, entry) || is_included(sieve, entry) || is_withheld(sieve, entry))
        return;
    if (!is_tracked(sieve, entry)) {
        loop_log(sieve->how->loop, sieve->how->shared ? GW_LOG_DEBUG : GW_LOG_INFO,
                 "left out %s, which holds %s", entry->path, what);
        entry->action = ACTION_REMOVE;
    } else if (is_news(sieve, entry)) {
        loop_log(sieve->how->loop, GW_LOG_WARNING,
                 "%s holds %s, but git tracks it, so it goes into the sandbox", entry->path, what);
    }
}

/* Under whatever names it has in the tree. */
static void withhold_path(struct sieve *sieve, const char *path, const char *what)
{
    struct stat wanted, status;
    if (!path || stat(path, &wanted) != 0)
        return;
    struct entry like = entry_of("", &wanted);
    for (size_t i = 0; i < sieve->files->count; i++) {
        struct entry *entry = manifest_at(sieve->files, i);
        if (entry->type == like.type && entry->size == like.size &&
            lstat(host_path(sieve, entry), &status) == 0 && status.st_dev == wanted.st_dev &&
            status.st_ino == wanted.st_ino)
            withhold(sieve, entry, what);
    }
}

/* A repository that is not called .git, as with --separate-git-dir, may lie in the tree. */
static void withhold_repository(struct sieve *sieve, const char *directory)
{
    const char *top = sieve->how->top;
    struct entry *entry = directory && path_is_below(directory, top)
                              ? manifest_find(sieve->files, directory + strlen(top) + 1)
                              : NULL;
    if (entry)
        withhold(sieve, entry, "git's own settings");
}

static bool has_login(const char *text)
{
    const char *host = strstr(text, "://"), *at = host ? strchr(host, '@') : NULL;
    return at && (strncmp(text, "ssh:", 4) != 0 || memchr(host + 1, ':', (size_t)(at - host)));
}

static bool note_credentials(void *user, const struct git_setting *setting)
{
    bool *found = user;
    *found |= has_login(setting->key) || (setting->value && has_login(setting->value)) ||
              fnmatch("http.*extraheader", setting->key, 0) == 0 ||
              fnmatch("credential.*helper", setting->key, 0) == 0;
    return true;
}

/* A bare repository goes as plain files, and works without its settings. */
static void withhold_if_bare(struct sieve *sieve, struct entry *config)
{
    char head[ENTRY_PATH_MAX + sizeof "HEAD"];
    (void)snprintf(head, sizeof head, "%.*sHEAD", (int)(path_name(config->path) - config->path),
                   config->path);
    if (config->type != ENTRY_FILE || !manifest_find(sieve->files, head))
        return;
    struct buf text = {0};
    struct fault fault = {0};
    bool found = false;
    if (load_optional(host_path(sieve, config), &text, &fault))
        (void)git_config_parse(buf_text(&text), config->path, note_credentials, &found, &fault);
    if (found)
        withhold(sieve, config, "credentials for git");
    buf_free(&text);
}

static bool starts_with(struct sieve *sieve, const struct entry *entry, const char *start)
{
    char found[16];
    size_t len = strlen(start);
    int fd = entry->size >= len ? open(host_path(sieve, entry), OPEN_TO_READ | O_NOFOLLOW) : -1;
    bool same =
        fd >= 0 && read_some(fd, found, len) == (ssize_t)len && memcmp(found, start, len) == 0;
    close_fd(&fd);
    return same;
}

/* A saved sandbox is HOME/sandboxes/NAME/sandbox.json, and only its owner may read it. */
static void withhold_if_saved(struct sieve *sieve, const struct entry *entry)
{
    struct entry *named = manifest_find_parent(sieve->files, entry->path);
    struct entry *all = named ? manifest_find_parent(sieve->files, named->path) : NULL;
    if (!all || strcmp(path_name(all->path), "sandboxes") != 0 ||
        entry->mode != (S_IRUSR | S_IWUSR) || !starts_with(sieve, entry, SAVED_START))
        return;
    struct entry *home = manifest_find_parent(sieve->files, all->path);
    bool is_all_ours = home && !is_needed(sieve, home) && !is_tracked(sieve, home);
    withhold(sieve, is_all_ours ? home : all, "the tokens of your sandboxes");
}

static bool looks_like_env_file(const char *name)
{
    return strcmp(name, ".env") == 0 || strcmp(name, ".envrc") == 0 ||
           fnmatch(".env*.local", name, 0) == 0;
}

static void look_at_untracked(struct sieve *sieve, struct entry *entry)
{
    if (starts_with(sieve, entry, RECORDING_START))
        withhold(sieve, entry, "a recording");
    else if (looks_like_env_file(path_name(entry->path)) && !is_included(sieve, entry) &&
             !is_withheld(sieve, entry) && is_news(sieve, entry))
        loop_log(sieve->how->loop, GW_LOG_WARNING,
                 "%s goes into the sandbox, since git does not ignore it", entry->path);
}

static void sift(struct sieve *sieve)
{
    const struct withholding *how = sieve->how;
    const struct manifest *files = sieve->files;
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(path_name(manifest_at(files, i)->path), "sandbox.json") == 0)
            withhold_if_saved(sieve, manifest_at(files, i));
    for (const char *const *path = how->options->private_files; path && *path; path++)
        withhold_path(sieve, *path, "secrets");
    for (size_t i = 0; i < how->repositories->count; i++)
        withhold_repository(sieve, how->repositories->items[i].common);
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(path_name(manifest_at(files, i)->path), "config") == 0)
            withhold_if_bare(sieve, manifest_at(files, i));
    for (size_t i = 0; i < files->count; i++)
        if (manifest_at(files, i)->type == ENTRY_FILE && !is_tracked(sieve, manifest_at(files, i)))
            look_at_untracked(sieve, manifest_at(files, i));
}

gw_code withhold_secrets(const struct withholding *how, struct manifest *files, gw_error *error)
{
    struct sieve sieve = {.how = how, .files = files};
    struct buf lines = {0};
    gw_code code = join_patterns(how->options->include, &lines, error);
    if (!code && !ignore_add(&sieve.include, buf_text(&lines), 0))
        code = fail_no_memory(error);
    if (!code) {
        sift(&sieve);
        code = sieve.path.failed ? fail_no_memory(error) : scan_drop_marked(files, error);
    }
    ignore_free(&sieve.include);
    buf_free(&sieve.path);
    buf_free(&lines);
    return code;
}
