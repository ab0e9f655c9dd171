#include "bridge/jobs/process/spec.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bridge/clients/rpc.h"
#include "bridge/jobs/process/launch.h"
#include "bridge/os/system.h"
#include "protocol/base/encoding.h"
#include "protocol/base/json_check.h"
#include "protocol/disk/disk.h"

#define META_MAX    (16 * KIB)
#define DISPLAY_MAX 400

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const struct {
    const char *name;
    size_t offset;
} flags[] = {
    {"stdin", offsetof(struct spec, has_stdin)},
    {"pty", offsetof(struct spec, pty)},
    {"keep_children", offsetof(struct spec, keep_children)},
    {"record", offsetof(struct spec, record)},
    {"restart", offsetof(struct spec, restart)},
    {"record_stdin", offsetof(struct spec, record_stdin)},
    {"checkpoints", offsetof(struct spec, checkpoints)},
    {"changes", offsetof(struct spec, changes)},
    {"drop_when_full", offsetof(struct spec, drop_when_full)},
};

static bool *flag_of(const struct spec *spec, size_t index)
{
    return (bool *)((const char *)spec + flags[index].offset);
}

bool can_be_kept(struct json value, size_t max_len)
{
    size_t len;
    const char *source = json_source(value, &len);
    return len <= max_len && !json_check(source, len, KEPT_DEPTH_MAX).error;
}

bool is_job_id(const char *text)
{
    size_t len = strlen(text);
    return len <= JOB_ID_MAX && strspn(text, LETTERS_AND_DIGITS) > 0 &&
           strspn(text, LETTERS_AND_DIGITS "._-") == len;
}

static bool keep_text(char **copy, const char *text, size_t len, struct fault *fault)
{
    return !text || (*copy = strndup(text, len)) ||
           fault_set(fault, FAULT_NO_MEMORY, NO_MEMORY_FOR_JOB);
}

static bool read_id(struct spec *spec, struct json args, struct fault *fault)
{
    const char *id = "";
    if (!arg_string(args, "job", &id, fault))
        return false;
    if (!is_job_id(id))
        return fault_set(fault, FAULT_INVALID,
                         "a job's id is 1 to %d letters, digits, '.', '_' and '-', and starts with "
                         "a letter or a digit",
                         JOB_ID_MAX);
    memcpy(spec->id, id, strlen(id) + 1);
    return true;
}

static bool is_list_of_strings(struct json list)
{
    JSON_EACH (item, list)
        if (!json_bytes_text(item))
            return false;
    return json_type(list) == JSON_ARRAY;
}

static void add_for_display(struct buf *out, const char *word)
{
    bool is_plain = *word && !word[strspn(word, LETTERS_AND_DIGITS "%+,-./:=@_")];
    const char *quote = is_plain ? "" : strchr(word, '\'') ? "\"" : "'";
    if (out->len < DISPLAY_MAX)
        buf_printf(out, "%s%s%.*s%s", out->len ? " " : "", quote, DISPLAY_MAX, word, quote);
}

static bool read_argv(struct spec *spec, struct json argv, struct fault *fault)
{
    const char *program = json_bytes_text(json_first(argv, JSON_ARRAY));
    if (!is_list_of_strings(argv) || !program || !*program)
        return fault_set(fault, FAULT_INVALID,
                         "\"argv\" must be a list of strings with no NUL in them, and the first "
                         "must name a program");
    struct sha256 hash;
    struct buf display = {0};
    sha256_init(&hash);
    JSON_EACH (item, argv) {
        const char *word = json_bytes_text(item);
        sha256_add(&hash, word, strlen(word) + 1);
        add_for_display(&display, word);
    }
    sha256_finish(&hash, spec->argv_hash);
    for (size_t i = 0; i < display.len; i++)
        if ((uint8_t)display.data[i] < ' ')
            display.data[i] = ' ';
    bool kept = keep_text(&spec->command, buf_text(&display), DISPLAY_MAX, fault) &&
                keep_text(&spec->program, program, DISPLAY_MAX / 2, fault);
    buf_free(&display);
    return kept;
}

static bool check_environment(struct json env, struct fault *fault)
{
    bool is_valid = !json_is_set(env) || is_list_of_strings(env);
    JSON_EACH (item, env)
        is_valid = is_valid && strcspn(json_bytes_text(item), "=") > 0;
    return is_valid ||
           fault_set(fault, FAULT_INVALID,
                     "\"env\" must be a list of \"NAME=value\" to set and \"NAME\" to unset");
}

static bool read_meta(struct spec *spec, struct json meta, struct fault *fault)
{
    if (!json_is_set(meta))
        return true;
    if (json_type(meta) != JSON_OBJECT || !can_be_kept(meta, META_MAX))
        return fault_set(fault, FAULT_INVALID,
                         "\"meta\" must be a JSON object of at most 16 KiB and %d levels",
                         KEPT_DEPTH_MAX);
    struct buf text = {0};
    json_put_value(&text, NULL, meta);
    spec->meta = buf_take(&text);
    return spec->meta || fault_set(fault, FAULT_NO_MEMORY, NO_MEMORY_FOR_JOB);
}

static bool read_settings(struct spec *spec, struct json args, struct fault *fault)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (!arg_bool(args, flags[i].name, flag_of(spec, i), fault))
            return false;
    const char *cwd = NULL, *user = NULL;
    return arg_string(args, "cwd", &cwd, fault) && keep_text(&spec->cwd, cwd, PATH_MAX, fault) &&
           arg_string(args, "user", &user, fault) &&
           keep_text(&spec->user, user, JOB_ID_MAX, fault) &&
           arg_u64(args, "timeout_ms", DURATION_MAX_MS, &spec->timeout_ms, fault) &&
           arg_u64(args, "grace_ms", DURATION_MAX_MS, &spec->grace_ms, fault) &&
           arg_u64(args, "unattended_ms", DURATION_MAX_MS, &spec->unattended_ms, fault) &&
           arg_u64(args, "rows", UINT16_MAX, &spec->rows, fault) &&
           arg_u64(args, "cols", UINT16_MAX, &spec->cols, fault) &&
           read_meta(spec, json_get(args, "meta"), fault);
}

static bool check_combination(const struct spec *spec, struct fault *fault)
{
    if (spec->restart && (spec->has_stdin || spec->keep_children || !spec->record))
        return fault_set(
            fault, FAULT_INVALID,
            "only a recorded job without stdin and without kept children can be restarted");
    if (spec->checkpoints && !spec->record)
        return fault_set(fault, FAULT_INVALID, "only a recorded job can have checkpoints");
    if (spec->drop_when_full && !spec->record)
        return fault_set(fault, FAULT_INVALID, "only a recorded job can drop output when full");
    return true;
}

/* A file in memory takes a request of any size without blocking, and leaves no trace. */
static bool save_for_keepers(struct spec *spec, struct json args, struct fault *fault)
{
    size_t len;
    const char *source = json_source(args, &len);
    spec->fd = memfd_create("gangway-spec", MFD_CLOEXEC);
    return (spec->fd >= 0 && write_at(spec->fd, source, len, 0)) ||
           fault_set_errno(fault, errno, "the bridge cannot start another job");
}

bool spec_read(struct spec *spec, struct json args, struct fault *fault)
{
    *spec = (struct spec){.grace_ms = GRACE_DEFAULT_MS, .rows = 24, .cols = 80, .fd = -1};
    return read_id(spec, args, fault) && read_argv(spec, json_get(args, "argv"), fault) &&
           check_environment(json_get(args, "env"), fault) && read_settings(spec, args, fault) &&
           check_combination(spec, fault) && save_for_keepers(spec, args, fault);
}

void spec_free(struct spec *spec)
{
    close_fd(&spec->fd);
    free(spec->command);
    free(spec->program);
    free(spec->cwd);
    free(spec->user);
    free(spec->meta);
}

static void put_settings(struct buf *out, const struct spec *spec)
{
    json_put_text(out, "job", spec->id);
    json_put_bytes_text(out, "cwd", spec->cwd);
    json_put_bytes_text(out, "user", spec->user);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (*flag_of(spec, i))
            json_put_bool(out, flags[i].name, true);
    if (spec->timeout_ms)
        json_put_u64(out, "timeout_ms", spec->timeout_ms);
    if (spec->pty) {
        json_put_u64(out, "rows", spec->rows);
        json_put_u64(out, "cols", spec->cols);
    }
    if (spec->meta)
        json_put_source(out, "meta", spec->meta, strlen(spec->meta));
}

void spec_put(struct buf *out, const struct spec *spec)
{
    char hash[SHA256_HEX_LEN + 1];
    hex_encode(spec->argv_hash, sizeof spec->argv_hash, hash);
    put_settings(out, spec);
    json_put_text(out, "command", spec->command);
    json_put_text(out, "argv_sha256", hash);
}

bool spec_restore(struct spec *spec, struct json description)
{
    struct fault fault;
    *spec = (struct spec){.fd = -1};
    const char *command = json_text_or(json_get(description, "command"), "");
    return read_id(spec, description, &fault) && read_settings(spec, description, &fault) &&
           keep_text(&spec->command, command, strlen(command), &fault) &&
           hex_decode(json_text_or(json_get(description, "argv_sha256"), ""), spec->argv_hash,
                      sizeof spec->argv_hash);
}

bool spec_rebuild(struct spec *spec, const char *id, struct json spawned)
{
    static const char unknown[] = "(unknown: its record was damaged)";
    struct fault fault;
    *spec = (struct spec){.record = true, .fd = -1};
    (void)snprintf(spec->id, sizeof spec->id, "%s", id);
    return json_exists(spawned) ? read_argv(spec, json_get(spawned, "argv"), &fault) &&
                                      read_settings(spec, spawned, &fault)
                                : keep_text(&spec->command, unknown, sizeof unknown, &fault);
}

void spec_put_spawned(struct buf *out, const struct spec *spec, struct json args)
{
    json_open_object(out, NULL);
    put_settings(out, spec);
    json_put_value(out, "argv", json_get(args, "argv"));
    json_open_array(out, "env");
    JSON_EACH (item, json_get(args, "env")) {
        const char *text = json_bytes_text(item);
        json_put_string(out, NULL, text, strcspn(text, "="));
    }
    json_close_array(out);
    json_close_object(out);
}
