/* From text to settings: each key is known and allowed, and each value has its key's form. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/task/config/config.h"
#include "protocol/base/amount.h"
#include "protocol/base/guess.h"
#include "protocol/base/json.h"
#include "protocol/base/saved_text.h"

const struct task_key task_keys[] = {
    {"setup", KEY_COMMANDS, IN_TASK, offsetof(gw_task_options, setup)},
    {"check", KEY_COMMAND, IN_TASK, offsetof(gw_task_options, check)},
    {"retries", KEY_NUMBER, IN_TASK, offsetof(gw_task_options, retries)},
    {"step-timeout", KEY_DURATION, IN_TASK, offsetof(gw_task_options, step_timeout_ms)},
    {"exclude", KEY_PATTERNS, IN_TASK, offsetof(gw_task_options, exclude)},
    {"cwd", KEY_DIRECTORY, IN_TASK, offsetof(gw_task_options, cwd)},
    {"template", KEY_TEXT, IN_SANDBOX, offsetof(gw_sandbox_options, template_name)},
    {"agent", KEY_TEXT, IN_AGENT, offsetof(gw_agent_options, agent)},
    {"model", KEY_TEXT, IN_AGENT, offsetof(gw_agent_options, model)},
    {"instructions", KEY_TEXT_OR_FILE, IN_AGENT, offsetof(gw_agent_options, instructions)},
    {0},
};

/* ---- Keys ---- */

static const struct task_key *task_key_named(const char *name)
{
    const struct task_key *key = task_keys;
    while (key->name && strcmp(key->name, name) != 0)
        key++;
    return key->name ? key : NULL;
}

static bool is_among(const char *name, const char *const *names)
{
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

static gw_code refuse_unknown(const gw_config_options *options, const char *name, gw_error *error)
{
    const char *bare = name + strspn(name, "-");
    struct guess guess = {.typed = bare, .len = strlen(bare)};
    for (const struct task_key *key = task_keys; key->name; key++)
        guess_consider(&guess, key->name);
    const char *const *lists[] = {options->open_keys, options->trusted_keys};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const char *const *known = lists[i]; known && *known; known++)
            guess_consider(&guess, *known);
    if (!guess.best)
        return fail(error, GW_ERR_INVALID, "%s: there is no setting \"%.60s\"", options->source,
                    name);
    return fail(error, GW_ERR_INVALID, "%s: there is no setting \"%.60s\"; did you mean \"%s\"?",
                options->source, name, guess.best);
}

static gw_code check_key(const gw_config *config, const gw_config_options *options,
                         const char *name, gw_error *error)
{
    for (size_t i = 0; i < config->entry_count; i++)
        if (strcmp(config->entries[i].setting.key, name) == 0)
            return fail(error, GW_ERR_INVALID, "%s: \"%s\" is set twice", options->source, name);
    if (task_key_named(name) || is_among(name, options->open_keys))
        return GW_OK;
    if (!is_among(name, options->trusted_keys))
        return refuse_unknown(options, name, error);
    return config->is_trusted ? GW_OK
                              : fail(error, GW_ERR_NOT_ALLOWED,
                                     "%s may not set \"%s\", since it can come with a clone; give "
                                     "that as an option, or in your own settings file",
                                     options->source, name);
}

/* ---- Values ---- */

/* What is not a string stands as it is in JSON. */
static const char *add_as_json(struct string_list *list, struct json value)
{
    struct buf text = {0};
    json_put_value(&text, NULL, value);
    list->failed |= text.failed;
    const char *added = string_list_add(list, buf_text(&text));
    buf_free(&text);
    return added;
}

/* False if it is no string. */
static bool add_value(struct config_entry *entry, struct json value)
{
    const char *text = json_text(value);
    if (text)
        string_list_add(&entry->values, text);
    else
        add_as_json(&entry->values, value);
    return text != NULL;
}

/* What the value should have been, or NULL. */
static const char *read_value(struct config_entry *entry, struct json value)
{
    bool is_array = json_type(value) == JSON_ARRAY, is_text = is_array || add_value(entry, value);
    JSON_EACH (item, value)
        is_text &= add_value(entry, item);
    const char *only = is_array ? "" : text_or(*string_list_items(&entry->values), "");
    if (!entry->key)
        return NULL;
    switch (entry->key->kind) {
    case KEY_COMMANDS:
    case KEY_PATTERNS:
        return is_text ? NULL : "a string, or an array of them";
    case KEY_NUMBER:
        return parse_whole_number(only, &entry->number) ? NULL : "a whole number";
    case KEY_DURATION:
        return parse_duration(only, &entry->number) && entry->number
                   ? NULL
                   : "a duration of more than 0, such as " DURATION_EXAMPLES;
    default:
        return is_text && !is_array ? NULL : "one string";
    }
}

static gw_code add_entry(gw_config *config, const char *name, struct json value, gw_error *error)
{
    struct config_entry *entry = &config->entries[config->entry_count++];
    const struct task_key *key = entry->key = task_key_named(name);
    const char *wanted = json_is_set(value) ? read_value(entry, value) : NULL;
    entry->setting = (gw_setting){
        .key = string_list_add(&config->texts, name),
        .json = add_as_json(&config->texts, value),
        .values = string_list_items(&entry->values),
        .is_tasks_own = key != NULL,
        .is_command = key && (key->kind == KEY_COMMAND || key->kind == KEY_COMMANDS),
    };
    if (config->texts.failed || entry->values.failed)
        return fail_no_memory(error);
    if (wanted)
        return fail(error, GW_ERR_INVALID, "%s: \"%s\" takes %s, and not %.60s",
                    config->info.source, name, wanted, entry->setting.json);
    if (json_is_set(value))
        config->listed[config->info.count++] = &entry->setting;
    return GW_OK;
}

/* In the table's order, and as arrays, so that only a change of substance is one. */
static gw_code list_commands(gw_config *config, gw_error *error)
{
    struct buf members = {0};
    for (const struct task_key *key = task_keys; key->name; key++) {
        const gw_setting *setting = gw_config_get(config, key->name);
        if (!setting || !setting->is_command || !*setting->values)
            continue;
        json_open_array(&members, key->name);
        for (const char *const *command = setting->values; *command; command++)
            json_put_text(&members, NULL, *command);
        json_close_array(&members);
    }
    if (members.len)
        config->info.commands = string_list_printf(&config->texts, "{%s}", members.data);
    bool is_listed = !members.failed && !config->texts.failed;
    buf_free(&members);
    return is_listed ? GW_OK : fail_no_memory(error);
}

static gw_code read_object(gw_config *config, const gw_config_options *options, struct json object,
                           gw_error *error)
{
    if (json_type(object) != JSON_OBJECT)
        return fail(error, GW_ERR_INVALID,
                    "%s must be an object, such as {\"check\": \"npm test\"}", options->source);
    config->entries = calloc(json_count(object) + 1, sizeof *config->entries);
    config->info.settings = config->listed = calloc(json_count(object) + 1, sizeof(gw_setting *));
    config->entry_count = config->info.count = 0;
    if (!config->entries || !config->listed)
        return fail_no_memory(error);
    JSON_EACH_MEMBER (key, object) {
        const char *name = json_text_or(key, "");
        gw_code code;
        if ((code = check_key(config, options, name, error)) ||
            (code = add_entry(config, name, json_next(key), error)))
            return code;
    }
    return list_commands(config, error);
}

/* ---- Text ---- */

static gw_code refuse_syntax(const char *source, const struct buf *text, const struct json_doc *doc,
                             gw_error *error)
{
    const char *at = text->data + min_u64(doc->error_at, text->len);
    size_t line = 1;
    for (const char *c = text->data; c < at; c++)
        line += *c == '\n';
    if (doc->error == json_no_memory)
        return fail_no_memory(error);
    return fail(error, GW_ERR_INVALID, "%s, line %zu: this is not JSON: %s%s", source, line,
                doc->error,
                *at == '/' || *at == '#'   ? "; it can have no comments"
                : *at == '}' || *at == ']' ? "; the last item can have no comma after it"
                                           : "");
}

static gw_code read_text(gw_config *config, const gw_config_options *options, const char *bytes,
                         size_t len, gw_error *error)
{
    struct buf text = {0};
    struct json_doc doc = {0};
    gw_code code = GW_OK;
    if (len > CONFIG_MAX) {
        code = fail(error, GW_ERR_LIMIT, "%s holds more than 1 MiB", options->source);
    } else if (!saved_text_decode(&text, bytes, len)) {
        code = text.failed ? fail_no_memory(error)
                           : fail(error, GW_ERR_INVALID, "%s is not text; save it as UTF-8",
                                  options->source);
    } else if (buf_text(&text)[strspn(buf_text(&text), " \t\n")]) {
        struct json object = json_parse(&doc, text.data, text.len, JSON_DEPTH_MAX);
        code = json_exists(object) ? read_object(config, options, object, error)
                                   : refuse_syntax(options->source, &text, &doc, error);
    }
    json_doc_free(&doc);
    buf_free(&text);
    return code;
}

static gw_code place(gw_config *config, const gw_config_options *options, gw_error *error)
{
    const char *folder = text_or(options->folder, ".");
    char *real = realpath(folder, NULL);
    if (!real)
        return fail_errno(error, errno, "cannot use %s", folder);
    config->info.folder = string_list_add(&config->texts, real);
    config->info.source = string_list_add(&config->texts, options->source);
    config->is_trusted = options->flags & GW_CONFIG_TRUSTED;
    free(real);
    return config->texts.failed ? fail_no_memory(error) : GW_OK;
}

gw_code gw_config_parse(const char *text, size_t len, const gw_config_options *options,
                        gw_config **config, gw_error *error)
{
    gw_config_options how;
    gw_config *made = calloc(1, sizeof *made);
    *config = NULL;
    if (!made)
        return fail_no_memory(error);
    gw_code code = options_read(&how, sizeof how, options, error);
    how.source = code ? NULL : text_or(how.source, "the settings");
    if (code || (code = place(made, &how, error)) ||
        (code = read_text(made, &how, text, len, error)))
        gw_config_free(made);
    else
        *config = made;
    return code;
}

void gw_config_free(gw_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->entry_count; i++)
        string_list_free(&config->entries[i].values);
    free(config->entries);
    free((void *)config->listed);
    string_list_free(&config->texts);
    string_list_free(&config->patterns);
    buf_free(&config->file_text);
    free(config);
}

/* ---- Looking ---- */

const gw_config_info *gw_config_describe(const gw_config *config)
{
    return &config->info;
}

const gw_setting *gw_config_get(const gw_config *config, const char *key)
{
    for (size_t i = 0; config && i < config->info.count; i++)
        if (strcmp(config->listed[i]->key, key) == 0)
            return config->listed[i];
    return NULL;
}

void gw_config_unset(gw_config *config, const char *key)
{
    if (!config)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < config->info.count; i++)
        if (strcmp(config->listed[i]->key, key) != 0)
            config->listed[kept++] = config->listed[i];
    config->info.count = kept;
}
