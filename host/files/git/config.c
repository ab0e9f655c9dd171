#include "host/files/git/config.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"
#include "protocol/disk/ignore.h"

#define INCLUDE_DEPTH_MAX 10
#define BRANCH_MARK       "ref: refs/heads/"

struct reading {
    struct git_config *config;
    const char *own, *common;
    struct fault *fault;
    const char *file; /* the one in hand */
    int depth;
    /* An include may ask about remotes that a later file names, so that takes a second reading. */
    struct git_config first;
    bool asks_about_remotes;
};

void git_config_free(struct git_config *config)
{
    buf_free(&config->pairs);
}

bool git_config_next(const struct git_config *config, struct git_setting *setting)
{
    const char *start = buf_text(&config->pairs);
    const char *at = setting->key ? setting->value + strlen(setting->value) + 1 : start;
    if (at == start + config->pairs.len)
        return false;
    *setting = (struct git_setting){at, at + strlen(at) + 1};
    return true;
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    const char *value = NULL;
    for (struct git_setting setting = {0}; git_config_next(config, &setting);)
        if (strcmp(setting.key, key) == 0)
            value = setting.value;
    return value;
}

/* ---- Paths ---- */

static bool add_home(struct buf *out, const char *user, size_t len)
{
    char name[256], room[4 * KIB];
    struct passwd entry, *found = NULL;
    const char *home = getenv("HOME");
    if (len > 0) {
        (void)snprintf(name, sizeof name, "%.*s", (int)min_u64(len, sizeof name), user);
        (void)getpwnam_r(name, &entry, room, sizeof room, &found);
        home = found ? found->pw_dir : NULL;
    }
    return home && buf_add_text(out, home);
}

bool git_config_path(struct buf *out, const char *path, const char *base)
{
    size_t first = strcspn(path, "/");
    if (*path == '~' && add_home(out, path + 1, first - 1))
        return buf_add_text(out, path + first);
    return (*path == '/' || buf_add_text(out, base)) && path_append(out, path);
}

bool git_config_user_file(struct buf *out, const char *name)
{
    const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    return xdg && *xdg ? buf_printf(out, "%s/git/%s", xdg, name)
                       : !home || buf_printf(out, "%s/.config/git/%s", home, name);
}

bool load_optional(const char *path, struct buf *out, struct fault *fault)
{
    char *real = realpath(path, NULL);
    bool ok = real ? load_file(AT_FDCWD, real, out) || errno == ENOENT : errno != ENOMEM;
    if (!ok)
        fault_set_errno(fault, errno, "cannot read %s", path);
    free(real);
    return ok;
}

/* ---- The conditions of includeIf ---- */

static void lower(char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
}

/* As an anchored line of a .gitignore would, but a last slash stands for all below. */
static bool matches(const char *pattern, const char *text, bool any_case)
{
    struct buf line = {0}, path = {0};
    struct ignore rule = {0};
    bool ok =
        buf_printf(&line, "/%s%s", pattern + (*pattern == '/'), *path_name(pattern) ? "" : "**") &&
        buf_add_text(&path, text + (*text == '/'));
    if (ok && any_case) {
        lower(line.data, line.len);
        lower(path.data, path.len);
    }
    ok = ok && ignore_add(&rule, line.data, 0) && ignore_matches(&rule, 0, buf_text(&path), false);
    ignore_free(&rule);
    buf_free(&line);
    buf_free(&path);
    return ok;
}

/* The pattern with the symlinks resolved in those of its first names that exist. */
static bool matches_resolved(char *pattern, const char *own, bool any_case)
{
    char *real = NULL, *slash = pattern + strlen(pattern);
    while (!real && --slash > pattern) {
        if (*slash != '/')
            continue;
        *slash = '\0';
        real = realpath(pattern, NULL);
        *slash = '/';
    }
    struct buf resolved = {0};
    bool found =
        real && buf_printf(&resolved, "%s%s", real, slash) && matches(resolved.data, own, any_case);
    buf_free(&resolved);
    free(real);
    return found;
}

static bool is_in_directory(const struct reading *reading, const char *given, bool any_case)
{
    struct buf pattern = {0};
    char *file = strncmp(given, "./", 2) == 0 ? realpath(reading->file, NULL) : NULL;
    if (file)
        buf_printf(&pattern, "%.*s%s", (int)(path_name(file) - file), file, given + 2);
    else
        git_config_path(&pattern, given, "**");
    bool found = !pattern.failed && (matches(pattern.data, reading->own, any_case) ||
                                     matches_resolved(pattern.data, reading->own, any_case));
    buf_free(&pattern);
    free(file);
    return found;
}

static bool is_on_branch(const struct reading *reading, const char *pattern)
{
    struct buf path = {0}, head = {0};
    bool found = buf_printf(&path, "%s/HEAD", reading->own) &&
                 load_file(AT_FDCWD, path.data, &head) &&
                 strncmp(buf_text(&head), BRANCH_MARK, strlen(BRANCH_MARK)) == 0;
    buf_truncate(&head, strcspn(buf_text(&head), "\r\n"));
    found = found && matches(pattern, head.data + strlen(BRANCH_MARK), false);
    buf_free(&path);
    buf_free(&head);
    return found;
}

static bool has_remote(struct reading *reading, const char *pattern)
{
    reading->asks_about_remotes = true;
    for (struct git_setting setting = {0}; git_config_next(&reading->first, &setting);)
        if (fnmatch("remote.*.url", setting.key, 0) == 0 && matches(pattern, setting.value, false))
            return true;
    return false;
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static bool holds(struct reading *reading, const char *condition)
{
    const char *rest;
    if ((rest = after(condition, "hasconfig:remote.*.url:")))
        return has_remote(reading, rest);
    return !reading->own                            ? false
           : (rest = after(condition, "gitdir:"))   ? is_in_directory(reading, rest, false)
           : (rest = after(condition, "gitdir/i:")) ? is_in_directory(reading, rest, true)
           : (rest = after(condition, "onbranch:")) ? is_on_branch(reading, rest)
                                                    : false;
}

/* ---- Reading ---- */

static bool no_memory(const struct reading *reading)
{
    return fault_set(reading->fault, FAULT_NO_MEMORY, "no memory for git's settings");
}

static git_setting_fn take;

static bool read_file(struct reading *reading, const char *path, const char *base)
{
    if (reading->depth > INCLUDE_DEPTH_MAX)
        return fault_set(reading->fault, FAULT_LIMIT, "the includes in %.300s go round in a circle",
                         reading->file);
    struct buf file = {0}, text = {0};
    const char *outer = reading->file;
    bool ok = git_config_path(&file, path, base) || no_memory(reading);
    reading->file = buf_text(&file);
    reading->depth++;
    ok = ok && load_optional(reading->file, &text, reading->fault) &&
         git_config_parse(buf_text(&text), reading->file, take, reading, reading->fault);
    reading->depth--;
    reading->file = outer;
    buf_free(&file);
    buf_free(&text);
    return ok;
}

static bool take(void *user, const struct git_setting *setting)
{
    struct reading *reading = user;
    struct buf *pairs = &reading->config->pairs, text = {0};
    bool includes = strcmp(setting->key, "include.path") == 0;
    if (fnmatch("includeif.?*.path", setting->key, 0) == 0) {
        const char *condition = setting->key + strlen("includeif.");
        includes = buf_add(&text, condition, strlen(condition) - strlen(".path")) &&
                   holds(reading, text.data);
        buf_truncate(&text, 0);
    }
    bool ok = (buf_add(&text, reading->file, (size_t)(path_name(reading->file) - reading->file)) &&
               buf_add(pairs, setting->key, strlen(setting->key) + 1) &&
               buf_add(pairs, setting->value, strlen(setting->value) + 1)) ||
              no_memory(reading);
    ok = ok && (!includes || read_file(reading, setting->value, buf_text(&text)));
    buf_free(&text);
    return ok;
}

static bool is_on(const char *value)
{
    static const char *const off[] = {"", "0", "no", "off", "false"};
    for (size_t i = 0; value && i < COUNT_OF(off); i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return value != NULL;
}

static bool read_user_files(struct reading *reading)
{
    const char *system = getenv("GIT_CONFIG_SYSTEM"), *global = getenv("GIT_CONFIG_GLOBAL");
    if (!is_on(getenv("GIT_CONFIG_NOSYSTEM")) &&
        !read_file(reading, system ? system : "/etc/gitconfig", ""))
        return false;
    if (global)
        return read_file(reading, global, "");
    struct buf path = {0};
    bool ok = (git_config_user_file(&path, "config") || no_memory(reading)) &&
              read_file(reading, buf_text(&path), "") && read_file(reading, "~/.gitconfig", "");
    buf_free(&path);
    return ok;
}

static bool read_repository_files(struct reading *reading)
{
    return read_file(reading, "config", reading->common) &&
           (!is_on(git_config_get(reading->config, "extensions.worktreeconfig")) ||
            read_file(reading, "config.worktree", reading->own));
}

static const char *numbered_variable(const char *stem, unsigned long number)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s_%lu", stem, number);
    return getenv(name);
}

static bool read_environment(struct reading *reading)
{
    const char *count = getenv("GIT_CONFIG_COUNT");
    bool ok = true;
    for (unsigned long i = 0; ok && count && i < strtoul(count, NULL, 10); i++) {
        const char *given = numbered_variable("GIT_CONFIG_KEY", i);
        const char *value = numbered_variable("GIT_CONFIG_VALUE", i);
        if (!given || !value || !strchr(given, '.'))
            break;
        char *key = strdup(given);
        if (!key)
            return no_memory(reading);
        lower(key, strcspn(key, "."));
        lower(strrchr(key, '.'), strlen(strrchr(key, '.')));
        ok = take(reading, &(struct git_setting){key, value});
        free(key);
    }
    return ok;
}

static bool read_all(struct reading *reading)
{
    return read_user_files(reading) && (!reading->own || read_repository_files(reading)) &&
           read_environment(reading);
}

bool git_config_read(struct git_config *config, const char *own, const char *common,
                     struct fault *fault)
{
    struct reading reading = {config, own, common, fault, .file = ""};
    bool ok = read_all(&reading);
    if (ok && reading.asks_about_remotes) {
        reading.first = *config;
        *config = (struct git_config){0};
        ok = read_all(&reading);
    }
    git_config_free(&reading.first);
    return ok;
}
