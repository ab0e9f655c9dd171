/* A task's settings as a JSON object, whose keys are the long options of `gangway run`.
 *
 * The user's own file is trusted. Anything else, such as a project's gangway.json, may have come
 * with a clone: it can set only the task's own keys, can name no file outside its folder, and needs
 * the user's consent to run commands in a sandbox that is not isolated. The task's own keys are
 * "setup", "check", "retries", "step-timeout", "instructions", "exclude", "agent", "model",
 * "template" and "cwd". The caller owns each handle. docs/reference/settings.md is the guide. */
#ifndef GANGWAY_CONFIG_H
#define GANGWAY_CONFIG_H

#include "task.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_config gw_config;

/* ---- Reading ---- */

#define GW_CONFIG_TRUSTED 0x1u /* the user wrote it */

/* Each list ends in NULL. */
typedef struct gw_config_options {
    size_t size;
    const char *source; /* what messages call it */
    const char *folder; /* that the files which it names must lie in; default: the working one */
    /* Beside the task's own, the keys that the caller acts on: from any source, and only from a
     * trusted one. Any other is refused, with the nearest as a hint. */
    const char *const *open_keys, *const *trusted_keys;
    uint64_t flags;
} gw_config_options;

/* `text` is up to 1 MiB of UTF-8, or of UTF-16 with a byte-order mark. */
gw_code gw_config_parse(const char *text, size_t len, const gw_config_options *options,
                        gw_config **config, gw_error *error);
/* These two find a file, and give NULL if there is none. Of the options only the keys count.
 * The user's is gangway/config.json in the XDG configuration directory. */
gw_code gw_config_of_user(const gw_config_options *options, gw_config **config, gw_error *error);
/* A project's is gangway.json in `push`, which may be NULL; or else in the working directory or
 * above it, up to the top of its repository. */
gw_code gw_config_of_project(const char *push, const gw_config_options *options, gw_config **config,
                             gw_error *error);
void gw_config_free(gw_config *config);

/* ---- Looking ---- */

typedef struct gw_setting {
    const char *key;
    const char *json;          /* its value, which is never null */
    const char *const *values; /* as text: an array's items, or else the one; ends in NULL */
    bool is_tasks_own;         /* gw_config_apply() acts on it */
    bool is_command;           /* or a list of them */
} gw_setting;

typedef struct gw_config_info {
    const char *source;
    const char *folder; /* absolute, and without symlinks */
    /* What a consent covers, as a JSON object, or NULL: all its commands, also any that is unset.
     */
    const char *commands;
    size_t count;
    const gw_setting *const *settings; /* in the order written */
} gw_config_info;

/* It lives as long as the handle. */
const gw_config_info *gw_config_describe(const gw_config *config);
/* NULL if it is not set, or if `config` is NULL. */
const gw_setting *gw_config_get(const gw_config *config, const char *key);

/* ---- Using ---- */

/* Drops a setting that something else outranks. Takes NULL. */
void gw_config_unset(gw_config *config, const char *key);

/* Writes the task's own settings over those in the three structs, but puts "exclude" in front of
 * what is there. So apply the weakest source first. Set the push, the private files and
 * the kind of sandbox or `in` beforehand, since the checks depend on them. The structs borrow from
 * `config` until it is applied again or freed. A NULL `config` changes nothing.
 *
 * GW_ERR_FORBIDDEN, with nothing changed, if its commands need consent and do not have it. */
gw_code gw_config_apply(gw_config *config, gw_provider *provider, gw_task_options *task,
                        gw_sandbox_options *sandbox, gw_agent_options *agent, gw_error *error);

/* Notes in the provider's home that the user allows the commands that it has now, from its folder,
 * to run outside isolation. */
gw_code gw_config_consent(const gw_config *config, const gw_provider *provider, gw_error *error);
/* True also if it needs none anywhere. */
bool gw_config_has_consent(const gw_config *config, const gw_provider *provider);

#ifdef __cplusplus
}
#endif

#endif
