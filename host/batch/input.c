#include "host/batch/input.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/task/config/config.h"
#include "protocol/base/encoding.h"
#include "protocol/base/guess.h"
#include "protocol/base/saved_text.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define SPACES " \t\f\v"

static const char *const line_keys[] = {"id", "prompt", "push", NULL};

gw_code line_fail(const struct batch_input *input, const struct line *line, gw_error *error,
                  gw_code code, const char *format, ...)
{
    gw_error why;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(why.message, sizeof why.message, format, args);
    va_end(args);
    return fail(error, code, "%s, line %zu: %s", input->source, line->number, why.message);
}

/* ---- The text ---- */

/* A pipe, such as /dev/stdin, has no folder of its own. */
static gw_code place(struct batch_input *input, const char *file, gw_error *error)
{
    struct stat status;
    struct buf folder = {0};
    bool has_own =
        file && !text_starts(file, "/dev/") && stat(file, &status) == 0 && S_ISREG(status.st_mode);
    if (!buf_printf(&folder, "%.*s.", has_own ? (int)(path_name(file) - file) : 0,
                    text_or(file, "")) ||
        !text_set(&input->source, text_or(file, "the list of tasks")))
        errno = ENOMEM;
    else
        input->folder = realpath(folder.data, NULL);
    gw_code code =
        input->folder ? GW_OK : fail_errno(error, errno, "cannot find the tasks' folder");
    buf_free(&folder);
    return code;
}

static gw_code decode(struct batch_input *input, const char *bytes, size_t len, gw_error *error)
{
    if (len > GW_BATCH_INPUT_MAX)
        return fail(error, GW_ERR_LIMIT, "%s holds more than 256 MiB", input->source);
    if (saved_text_decode(&input->text, bytes ? bytes : "", bytes ? len : 0))
        return GW_OK;
    return input->text.failed
               ? fail_no_memory(error)
               : fail(error, GW_ERR_INVALID, "%s is not text; save it as UTF-8", input->source);
}

static gw_code load(struct batch_input *input, const gw_batch_options *options, gw_error *error)
{
    if (!options->file)
        return decode(input, options->text, options->text_len, error);
    struct buf bytes = {.max = GW_BATCH_INPUT_MAX};
    bool is_loaded = load_path(options->file, &bytes);
    gw_code code = is_loaded || errno == EFBIG
                       ? decode(input, bytes.data, is_loaded ? bytes.len : SIZE_MAX, error)
                       : fail_errno(error, errno, "cannot read %s", input->source);
    buf_free(&bytes);
    return code;
}

/* Files that were joined have a byte-order mark where each of them began. */
static struct line trim(char *text, size_t len, size_t number)
{
    while (len && strchr(SPACES, text[len - 1]))
        len--;
    text[len] = '\0';
    size_t mark = text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    size_t skipped = mark + strspn(text + mark, SPACES);
    return (struct line){.text = text + skipped, .len = len - skipped, .number = number};
}

/* JSON with a mistake in it must not be paid for as a prompt. A prompt may still begin with a
 * bracket, as "{name} is not filled in {file}" and "[ui] the menu flickers" do. */
static bool looks_like_json(const struct line *line)
{
    static const char *const forms[] = {"{",   "{}",    "{*\"prompt\"*", "{\"id\"*",
                                        "\\[", "\\[{*", "\\[ {*",        "\\[\"*\"]"};
    const char *text = line->text;
    bool has_member = text[strcspn(text, ":=\"'}")] != '}';
    if (*text == '{' && has_member && (!fnmatch("*}", text, 0) || !fnmatch("*},", text, 0)))
        return true;
    for (size_t i = 0; strchr("{[", *text) && i < COUNT_OF(forms); i++)
        if (fnmatch(forms[i], text, 0) == 0)
            return true;
    return false;
}

static gw_code cut(struct batch_input *input, gw_error *error)
{
    struct buf lines = {0};
    size_t number = 0;
    for (size_t at = 0, len; at < input->text.len && input->count <= ALL_ATTEMPTS_MAX;
         at += len + 1) {
        len = strcspn(input->text.data + at, "\n");
        struct line line = trim(input->text.data + at, len, ++number);
        if (!line.len)
            continue;
        if (!input->is_json && (input->is_json = looks_like_json(&line)))
            input->first_json = number;
        input->count += buf_add(&lines, &line, sizeof line);
    }
    input->lines = (struct line *)(void *)lines.data;
    if (lines.failed)
        return fail_no_memory(error);
    return input->count ? GW_OK : fail(error, GW_ERR_INVALID, "%s holds no task", input->source);
}

/* Each heading and row of such a file would be paid for as a prompt. */
static bool is_other_format(const char *extension)
{
    static const char *const others[] = {".csv", ".tsv", ".yaml", ".yml", ".toml"};
    for (size_t i = 0; extension && i < COUNT_OF(others); i++)
        if (strcasecmp(extension, others[i]) == 0)
            return true;
    return false;
}

gw_code input_read(struct batch_input *input, const gw_batch_options *options, gw_error *error)
{
    gw_code code;
    const char *extension = options->file ? strrchr(path_name(options->file), '.') : NULL;
    input->is_json =
        extension && (text_starts(extension, ".json") || text_starts(extension, ".ndjson"));
    if ((code = place(input, options->file, error)) || (code = load(input, options, error)))
        return code;
    if (is_other_format(extension))
        return fail(error, GW_ERR_INVALID,
                    "%s: a batch reads no %s, but JSON Lines, or a prompt on each line; if it is "
                    "that, name it .txt",
                    input->source, extension + 1);
    return cut(input, error);
}

void input_free(struct batch_input *input)
{
    for (size_t i = 0; i < input->count; i++)
        free(input->lines[i].id);
    free(input->lines);
    free(input->source);
    free(input->folder);
    buf_free(&input->text);
}

/* ---- A line ---- */

static gw_code refuse_syntax(const struct batch_input *input, const struct line *line,
                             const struct json_doc *doc, gw_error *error)
{
    const char *flaw = json_no_memory == doc->error ? NULL : text_or(doc->error, "it is no object");
    if (!flaw)
        return fail_no_memory(error);
    if (input->first_json && !looks_like_json(line))
        return line_fail(input, line, error, GW_ERR_INVALID,
                         "this is plain text, but line %zu looks like JSON; write each line as "
                         "{\"prompt\": \"...\"}, or none",
                         input->first_json);
    return line_fail(input, line, error, GW_ERR_INVALID,
                     "this is not a line of JSON Lines: %s; each task is one object on one line, "
                     "such as {\"prompt\": \"...\"}",
                     flaw);
}

/* NULL if the key is one that a line may set. Else the one that was meant, or "". */
static const char *correct_key(const char *key)
{
    struct guess guess = {.typed = key, .len = strlen(key)};
    bool is_known = false;
    for (const char *const *known = line_keys; *known; known++) {
        is_known |= strcmp(key, *known) == 0;
        guess_consider(&guess, *known);
    }
    for (const struct task_key *known = task_keys; known->name; known++) {
        is_known |= strcmp(key, known->name) == 0;
        guess_consider(&guess, known->name);
    }
    return is_known ? NULL : text_or(guess.best, "");
}

static gw_code check_keys(const struct batch_input *input, const struct line *line,
                          struct json object, gw_error *error)
{
    JSON_EACH_MEMBER (key, object) {
        const char *name = json_text_or(key, ""), *meant = correct_key(name);
        if (meant && *meant)
            return line_fail(input, line, error, GW_ERR_INVALID,
                             "a line cannot set \"%.60s\"; did you mean \"%s\"?", name, meant);
        if (meant)
            return line_fail(input, line, error, GW_ERR_NOT_ALLOWED,
                             "a line cannot set \"%.60s\", but only \"id\", \"prompt\", \"push\" "
                             "and what a project's gangway.json can",
                             name);
    }
    return GW_OK;
}

static gw_code check_own_values(const struct batch_input *input, const struct line *line,
                                struct json object, gw_error *error)
{
    struct json id = json_get(object, "id"), push = json_get(object, "push");
    uint64_t number;
    const char *objection = json_text(id) ? task_id_objection(json_text(id)) : NULL;
    if (!json_text(json_get(object, "prompt")))
        return line_fail(input, line, error, GW_ERR_INVALID, "\"prompt\" %s",
                         json_exists(json_get(object, "prompt")) ? "takes one string, with no NUL"
                                                                 : "is missing");
    if (json_is_set(push) && !*json_text_or(push, ""))
        return line_fail(input, line, error, GW_ERR_INVALID, "\"push\" takes a folder or a URL");
    if (json_is_set(id) && !json_text(id) && !json_to_u64(id, &number))
        return line_fail(input, line, error, GW_ERR_INVALID,
                         "\"id\" takes a string or a whole number");
    return objection ? line_fail(input, line, error, GW_ERR_INVALID,
                                 "\"id\": \"%.110s\" cannot be a folder's name: %s", json_text(id),
                                 objection)
                     : GW_OK;
}

static gw_code check_json(const struct batch_input *input, const struct line *line, gw_error *error)
{
    struct json_doc doc = {0};
    struct json object = json_parse(&doc, line->text, line->len, JSON_DEPTH_MAX);
    gw_code code = json_type(object) == JSON_OBJECT ? check_keys(input, line, object, error)
                                                    : refuse_syntax(input, line, &doc, error);
    if (!code)
        code = check_own_values(input, line, object, error);
    json_doc_free(&doc);
    return code;
}

gw_code line_parse(const struct batch_input *input, const struct line *line, gw_config **config,
                   gw_error *error)
{
    struct buf source = {0}, json = {0};
    gw_code code;
    *config = NULL;
    if (line->len > CONFIG_MAX)
        return line_fail(input, line, error, GW_ERR_LIMIT, "it holds more than 1 MiB");
    if (!utf8_is_valid(line->text, line->len))
        return line_fail(input, line, error, GW_ERR_INVALID, "this is not UTF-8; save it as that");
    if (input->is_json && (code = check_json(input, line, error)))
        return code;
    if (input->is_json) {
        buf_add(&json, line->text, line->len);
    } else {
        json_open_object(&json, NULL);
        json_put_string(&json, "prompt", line->text, line->len);
        json_close_object(&json);
    }
    buf_printf(&source, "%s, line %zu", input->source, line->number);
    const gw_config_options options = {.size = sizeof options,
                                       .source = source.data,
                                       .folder = input->folder,
                                       .open_keys = line_keys};
    code = source.failed || json.failed
               ? fail_no_memory(error)
               : gw_config_parse(json.data, json.len, &options, config, error);
    buf_free(&source);
    buf_free(&json);
    return code;
}

/* The digest is of what the line says: neither the order of its keys nor their spelling counts. */
gw_code line_describe(struct line *line, const gw_config *config, gw_error *error)
{
    const gw_config_info *info = gw_config_describe(config);
    uint8_t all[DIGEST_LEN / 2] = {0}, one[SHA256_LEN];
    for (size_t i = 0; i < info->count; i++) {
        const gw_setting *setting = info->settings[i];
        struct sha256 hash;
        sha256_init(&hash);
        sha256_add(&hash, setting->key, strlen(setting->key) + 1);
        for (const char *const *value = setting->values; *value; value++)
            sha256_add(&hash, *value, strlen(*value) + 1);
        sha256_finish(&hash, one);
        for (size_t byte = 0; strcmp(setting->key, "id") != 0 && byte < sizeof all; byte++)
            all[byte] ^= one[byte];
    }
    hex_encode(all, sizeof all, line->digest);
    return text_set(&line->id, setting_text(config, "id")) ? GW_OK : fail_no_memory(error);
}
