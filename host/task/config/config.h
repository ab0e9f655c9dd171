/* The inside of gw_config, and the table of a task's own keys. A config owns all that its settings
 * point to. */
#ifndef HOST_TASK_CONFIG_CONFIG_H
#define HOST_TASK_CONFIG_CONFIG_H

#include <gangway.h>

#include "host/core/string_list.h"

#define CONFIG_MAX MIB

enum key_kind {
    KEY_TEXT,
    KEY_TEXT_OR_FILE, /* "@FILE" stands for the file's content */
    KEY_DIRECTORY,    /* in the pushed folder */
    KEY_COMMAND,
    KEY_COMMANDS,
    KEY_PATTERNS,
    KEY_NUMBER,
    KEY_DURATION,
};

enum key_home { IN_TASK, IN_SANDBOX, IN_AGENT };

struct task_key {
    const char *name;
    enum key_kind kind;
    enum key_home home; /* which struct of options it goes in, */
    size_t offset;      /* and where */
};

/* Ends in a zeroed entry. */
extern const struct task_key task_keys[];

struct config_entry {
    gw_setting setting;
    const struct task_key *key; /* or NULL, if it is the caller's */
    struct string_list values;
    uint64_t number;
};

struct gw_config {
    gw_config_info info;
    bool is_trusted;
    struct config_entry *entries;
    size_t entry_count;
    const gw_setting **listed; /* those of the entries that are still set */
    struct string_list texts;

    /* What the last gw_config_apply() lent. */
    struct string_list patterns;
    struct buf file_text;
};

static inline const struct config_entry *config_at(const gw_config *config, size_t index)
{
    return (const struct config_entry *)(const void *)config->listed[index];
}

/* Whether `path` leads through a folder .git, whose configuration can hold a token. */
bool is_in_git_store(const char *path);
/* Reads a regular file of up to CONFIG_MAX bytes. Unless `folder` is NULL, the file must really lie
 * below it, and outside git's own store. */
gw_code config_load_file(const char *path, const char *folder, struct buf *out, gw_error *error);

#endif
