/* From settings to a task's options, with the checks on a source that is not trusted. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/core/error.h"
#include "host/sandbox/kinds.h"
#include "host/task/config/config.h"
#include "protocol/base/saved_text.h"
#include "protocol/disk/entry.h"

struct task_settings {
    gw_provider *provider;
    gw_task_options *task;
    gw_sandbox_options *sandbox;
    gw_agent_options *agent;
};

/* ---- Commands ---- */

static gw_code find_kind(const struct task_settings *target, gw_sandbox_kind *kind, gw_error *error)
{
    gw_sandbox *sandbox;
    *kind = target->sandbox->kind;
    if (!target->task->in)
        return GW_OK;
    gw_code code = gw_sandbox_open(target->provider, target->task->in, &sandbox, error);
    if (!code)
        *kind = gw_sandbox_describe(sandbox)->kind;
    gw_sandbox_close(sandbox);
    return code;
}

static gw_code check_consent(const gw_config *config, const struct task_settings *target,
                             gw_error *error)
{
    bool has_commands = false;
    for (size_t i = 0; i < config->info.count; i++)
        has_commands |= config->listed[i]->is_command && *config->listed[i]->values;
    if (!has_commands || gw_config_has_consent(config, target->provider))
        return GW_OK;
    gw_sandbox_kind kind;
    gw_code code = find_kind(target, &kind, error);
    if (code || kinds_have_walls(kind))
        return code;
    return fail(error, GW_ERR_FORBIDDEN,
                "the commands in %s need your consent, since this sandbox is not isolated",
                config->info.source);
}

/* ---- Paths ---- */

/* A symlink may lead elsewhere in the sandbox than it does here, so none is followed. */
static bool stays_inside(const char *top, const char *path)
{
    char so_far[PATH_MAX];
    struct stat status;
    if (*path == '/')
        return false;
    for (const char *name = path; *name; name += strspn(name, "/")) {
        size_t len = strcspn(name, "/");
        if (len == 2 && strncmp(name, "..", len) == 0)
            return false;
        name += len;
        if (snprintf(so_far, sizeof so_far, "%s/%.*s", top, (int)(name - path), path) >= PATH_MAX ||
            (lstat(so_far, &status) == 0 && S_ISLNK(status.st_mode)))
            return false;
    }
    return true;
}

/* What a push keeps back must not go in as text. */
static bool is_private(const struct task_settings *target, const char *path)
{
    char real[PATH_MAX], other[PATH_MAX];
    if (!realpath(path, real))
        return false;
    for (const char *const *file = target->task->private_files; file && *file; file++)
        if (realpath(*file, other) && strcmp(real, other) == 0)
            return true;
    const char *home = target->provider->home;
    return text_starts(path_name(real), ".env") ||
           (home && realpath(home, other) && path_is_below(real, other));
}

static gw_code read_named_file(gw_config *config, const struct task_settings *target,
                               const char *name, gw_error *error)
{
    const char *folder = config->is_trusted ? NULL : config->info.folder;
    bool is_joined = folder && *name != '/';
    struct buf path = {0}, bytes = {0};
    gw_code code;
    buf_clear(&config->file_text);
    if (!buf_printf(&path, "%s%s%s", is_joined ? folder : "", is_joined ? "/" : "", name))
        code = fail_no_memory(error);
    else if (folder && is_private(target, path.data))
        code = fail(error, GW_ERR_NOT_ALLOWED, "%s is a file for secrets", path.data);
    else if (!(code = config_load_file(path.data, folder, &bytes, error)) &&
             !saved_text_decode(&config->file_text, buf_text(&bytes), bytes.len))
        code = config->file_text.failed
                   ? fail_no_memory(error)
                   : fail(error, GW_ERR_INVALID, "%s is not text; save it as UTF-8", path.data);
    buf_free(&path);
    buf_free(&bytes);
    return code;
}

/* ---- Settings ---- */

static bool names_file(const struct config_entry *entry)
{
    return entry->key->kind == KEY_TEXT_OR_FILE && **entry->setting.values == '@';
}

/* Does all that can fail. */
static gw_code prepare(gw_config *config, const struct config_entry *entry,
                       const struct task_settings *target, gw_error *error)
{
    const char *value = *entry->setting.values;
    if (names_file(entry))
        return read_named_file(config, target, value + 1, error);
    if (entry->key->kind == KEY_DIRECTORY && !config->is_trusted &&
        !stays_inside(text_or(target->task->push, config->info.folder), value))
        return fail(error, GW_ERR_NOT_ALLOWED,
                    "\"%.200s\" must be a path below the pushed folder, with no symlink in it",
                    value);
    if (entry->key->kind != KEY_PATTERNS)
        return GW_OK;
    /* The last pattern that matches counts, so these cannot undo the ones that were there. */
    struct string_list patterns = {0};
    string_list_add_all(&patterns, entry->setting.values);
    string_list_add_all(&patterns, target->task->exclude);
    string_list_free(&config->patterns);
    config->patterns = patterns;
    return patterns.failed ? fail_no_memory(error) : GW_OK;
}

static void set(const gw_config *config, const struct config_entry *entry,
                const struct task_settings *target)
{
    void *const homes[] = {
        [IN_TASK] = target->task, [IN_SANDBOX] = target->sandbox, [IN_AGENT] = target->agent};
    void *member = (char *)homes[entry->key->home] + entry->key->offset;
    enum key_kind kind = entry->key->kind;
    if (kind == KEY_NUMBER || kind == KEY_DURATION)
        *(uint64_t *)member = entry->number;
    else if (kind == KEY_PATTERNS)
        *(const char *const **)member = string_list_items(&config->patterns);
    else if (kind == KEY_COMMANDS)
        *(const char *const **)member = entry->setting.values;
    else
        *(const char **)member =
            names_file(entry) ? buf_text(&config->file_text) : *entry->setting.values;
}

gw_code gw_config_apply(gw_config *config, gw_provider *provider, gw_task_options *task,
                        gw_sandbox_options *sandbox, gw_agent_options *agent, gw_error *error)
{
    const struct task_settings target = {provider, task, sandbox, agent};
    if (!config)
        return GW_OK;
    for (size_t i = 0; i < config->info.count; i++) {
        const struct config_entry *entry = config_at(config, i);
        gw_error why;
        if (entry->key && prepare(config, entry, &target, &why))
            return fail(error, why.code, "%s: \"%s\": %s", config->info.source, entry->key->name,
                        why.message);
    }
    gw_code code = check_consent(config, &target, error);
    for (size_t i = 0; !code && i < config->info.count; i++)
        if (config_at(config, i)->key)
            set(config, config_at(config, i), &target);
    return code;
}
