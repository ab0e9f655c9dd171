#include "host/task/record.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/sandbox/provider.h"
#include "host/sandbox/store.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define RECORD_VERSION 1
#define TASK_FILE      "task.json"
#define RESULT_FILE    "result.json"
#define GUEST_FILE     "guest.json"
#define PATCH_FILE     "changes.patch"
#define LOCK_TRIES     50
#define LOCK_PAUSE_MS  20

/* ---- The folder ---- */

/* GW_AGAIN if another process has the folder, or has just removed it. */
static gw_code try_lock(struct task_record *record, gw_error *error)
{
    struct stat status;
    struct fault fault;
    gw_code code = GW_OK;
    if (!make_directories(record->path.data, S_IRWXU, &fault))
        return fail_with_fault(error, &fault);
    record->folder = open(record->path.data, OPEN_DIRECTORY);
    if (record->folder < 0 || flock(record->folder, LOCK_EX | LOCK_NB) != 0 ||
        fstat(record->folder, &status) != 0)
        code = errno == EWOULDBLOCK || errno == ENOENT
                   ? GW_AGAIN
                   : fail_errno(error, errno, "cannot lock %s", record->path.data);
    else if (status.st_nlink == 0)
        code = GW_AGAIN;
    if (code)
        close_fd(&record->folder);
    record->is_open = !code;
    return code;
}

static gw_code find_folder(struct task_record *record, const gw_provider *provider,
                           const char *name, gw_error *error)
{
    if (!buf_printf(&record->path, "%s/tasks/%s", text_or(provider->home, ""), text_or(name, "")) ||
        !buf_printf(&record->patch_path, "%s/" PATCH_FILE, record->path.data))
        return fail_no_memory(error);
    if (!provider->home)
        return fail(error, GW_ERR_INVALID,
                    "there is nowhere to save a named task; set GANGWAY_HOME or HOME");
    return store_check_name(name, error);
}

/* A process that was killed a moment ago may not have let go yet. */
static gw_code lock_folder(struct task_record *record, gw_loop *loop, const char *name,
                           gw_error *error)
{
    gw_code code = GW_AGAIN;
    for (int tries = 0; code == GW_AGAIN && tries < LOCK_TRIES; tries++)
        if ((code = try_lock(record, error)) == GW_AGAIN)
            code = loop_wait(loop, NULL, NULL, LOCK_PAUSE_MS, error);
    if (code == GW_AGAIN)
        return fail(error, GW_ERR_CONFLICT, "another process is running the task %s", name);
    return code;
}

static gw_code read_guest(struct task_record *record, gw_error *error)
{
    struct buf text = {0};
    struct json_doc doc = {0};
    gw_code code = GW_OK;
    if (!load_file(record->folder, GUEST_FILE, &text) && errno != ENOENT)
        code = fail_errno(error, errno, "cannot read %s/%s", record->path.data, GUEST_FILE);
    struct json saved = json_parse(&doc, buf_text(&text), text.len, JSON_DEPTH_MAX);
    (void)snprintf(record->guest_id, sizeof record->guest_id, "%s",
                   json_text_or(json_get(saved, "id"), ""));
    if (!code && text.len && json_u64_or(json_get(saved, "version"), 0) != RECORD_VERSION)
        code = fail(error, GW_ERR_UNSUPPORTED, "%s/%s is damaged or from a later release",
                    record->path.data, GUEST_FILE);
    if (!code && !buf_add_text(&record->host, json_text_or(json_get(saved, "in"), "")))
        code = fail_no_memory(error);
    json_doc_free(&doc);
    buf_free(&text);
    return code;
}

gw_code record_open(struct task_record *record, const gw_provider *provider, const char *name,
                    bool must_exist, gw_error *error)
{
    gw_code code = find_folder(record, provider, name, error);
    if (!code && must_exist && access(record->path.data, F_OK) != 0)
        code = fail(error, GW_ERR_NOT_FOUND, "there is no task named %s", name);
    if (!code)
        code = lock_folder(record, provider->loop, name, error);
    return code ? code : read_guest(record, error);
}

gw_code record_peek(struct task_record *record, const gw_provider *provider, const char *name,
                    gw_error *error)
{
    gw_code code = find_folder(record, provider, name, error);
    if (code)
        return code;
    if ((record->folder = open(record->path.data, OPEN_DIRECTORY)) < 0)
        return fail_errno(error, errno, "cannot read %s", record->path.data);
    code = read_guest(record, error);
    close_fd(&record->folder);
    return code;
}

/* The result goes first, so that one is never found beside the settings of another task. */
gw_code record_clear(struct task_record *record, gw_error *error)
{
    static const char *const files[] = {RESULT_FILE, TASK_FILE, PATCH_FILE, GUEST_FILE};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (unlinkat(record->folder, files[i], 0) != 0 && errno != ENOENT)
            return fail_errno(error, errno, "cannot remove %s/%s", record->path.data, files[i]);
    *record->id = *record->guest_id = '\0';
    buf_clear(&record->result);
    return GW_OK;
}

void record_close(struct task_record *record)
{
    if (record->is_open) {
        (void)rmdir(record->path.data);
        close_fd(&record->folder);
    }
    buf_free(&record->path);
    buf_free(&record->patch_path);
    buf_free(&record->settings);
    buf_free(&record->result);
    buf_free(&record->host);
    *record = (struct task_record){0};
}

/* ---- Writing ---- */

static bool flush(int directory, const char *name)
{
    int fd = openat(directory, name, OPEN_TO_READ);
    bool is_flushed = fd >= 0 && flush_fd(fd);
    close_fd(&fd);
    return is_flushed;
}

static gw_code write_file(const struct task_record *record, const char *name,
                          const struct buf *text, gw_error *error)
{
    struct buf path = {0};
    struct fault fault = {0};
    if (text->failed || !buf_printf(&path, "%s/%s", record->path.data, name))
        return fail_no_memory(error);
    bool is_written =
        replace_file(path.data, text->data, text->len, S_IRUSR | S_IWUSR, true, &fault);
    buf_free(&path);
    return is_written ? GW_OK : fail_with_fault(error, &fault);
}

/* The folder's own, which its first file needs. */
static gw_code flush_name(const struct task_record *record, gw_error *error)
{
    return flush(record->folder, "..")
               ? GW_OK
               : fail_errno(error, errno, "cannot write %s", record->path.data);
}

static gw_code write_task(const struct task_record *record, gw_error *error)
{
    struct buf text = {.failed = record->settings.failed};
    json_open_object(&text, NULL);
    json_put_u64(&text, "version", RECORD_VERSION);
    json_put_text(&text, "id", record->id);
    json_put_bool(&text, "before_prompt", record->is_before_prompt);
    json_put_source(&text, "settings", buf_text(&record->settings), record->settings.len);
    json_close_object(&text);
    gw_code code = write_file(record, TASK_FILE, &text, error);
    buf_free(&text);
    return code;
}

gw_code record_note_sandbox(struct task_record *record, const char *id, bool is_new,
                            gw_error *error)
{
    if (strcmp(record->id, id) == 0)
        return GW_OK;
    (void)snprintf(record->id, sizeof record->id, "%s", id);
    record->is_before_prompt = is_new;
    gw_code code = write_task(record, error);
    return code ? code : flush_name(record, error);
}

gw_code record_note_prompt(struct task_record *record, gw_error *error)
{
    if (!record->is_before_prompt)
        return GW_OK;
    record->is_before_prompt = false;
    return write_task(record, error);
}

gw_code record_note_guest(struct task_record *record, const char *host, const char *id,
                          gw_error *error)
{
    struct buf text = {0};
    (void)snprintf(record->guest_id, sizeof record->guest_id, "%s", id);
    buf_clear(&record->host);
    text.failed = !buf_add_text(&record->host, host);
    json_open_object(&text, NULL);
    json_put_u64(&text, "version", RECORD_VERSION);
    json_put_text(&text, "in", host);
    json_put_text(&text, "id", id);
    json_close_object(&text);
    gw_code code = write_file(record, GUEST_FILE, &text, error);
    buf_free(&text);
    return code || !*id ? code : flush_name(record, error);
}

gw_code record_save_result(struct task_record *record, const struct buf *json, gw_error *error)
{
    if (!flush(record->folder, PATCH_FILE) && errno != ENOENT)
        return fail_errno(error, errno, "cannot write %s", record->patch_path.data);
    return write_file(record, RESULT_FILE, json, error);
}

gw_code record_copy_patch(const struct task_record *record, const char *path, gw_error *error)
{
    struct drafting drafting = {0};
    struct draft draft;
    struct fault fault = {0};
    int from = openat(record->folder, PATCH_FILE, OPEN_TO_READ);
    if (from < 0 && errno == ENOENT)
        return fail(error, GW_ERR_NOT_FOUND, "the task has finished, and left no whole patch");
    if (from < 0)
        return fail_errno(error, errno, "cannot read %s", record->patch_path.data);
    if (draft_open(&draft, &drafting, path, DRAFT_MODE_DEFAULT, DRAFT_FOLLOW, &fault) &&
        (copy_rest(from, draft.fd) || fault_set_errno(&fault, errno, "cannot write %s", path)))
        draft_commit(&draft, NULL, &fault);
    draft_close(&draft);
    close_fd(&from);
    return fault_is_set(&fault) ? fail_with_fault(error, &fault) : GW_OK;
}

/* ---- Reading ---- */

/* Lists the members of `these` that `those` lacks; with `or_differs`, also those that differ. */
static void list_differences(struct buf *names, struct json these, struct json those,
                             bool or_differs)
{
    JSON_EACH_MEMBER (key, these) {
        struct json other = json_get(those, json_text_or(key, ""));
        if (!json_exists(other) ||
            (or_differs && !json_is(other, json_text_or(json_next(key), ""))))
            buf_printf(names, "%s%s", names->len ? ", " : "", json_text_or(key, ""));
    }
}

void settings_list_changes(struct buf *names, struct json saved, const struct buf *settings)
{
    struct json_doc doc = {0};
    struct json wanted = json_parse(&doc, buf_text(settings), settings->len, 2);
    names->failed |= !json_exists(wanted);
    list_differences(names, wanted, saved, true);
    list_differences(names, saved, wanted, false);
    json_doc_free(&doc);
}

static gw_code compare_settings(const struct task_record *record, struct json saved,
                                const char *name, gw_error *error)
{
    struct buf names = {0};
    settings_list_changes(&names, saved, &record->settings);
    gw_code code = names.failed ? fail_no_memory(error) : GW_OK;
    if (!code && names.len)
        code = fail(error, GW_ERR_EXISTS,
                    "the name %s is in use for a task with other settings (%s); give the same "
                    "ones, or another name",
                    name, names.data);
    buf_free(&names);
    return code;
}

static gw_code take_task(struct task_record *record, const struct buf *text, const char *name,
                         gw_error *error)
{
    struct json_doc doc = {0};
    struct json saved = json_parse(&doc, buf_text(text), text->len, JSON_DEPTH_MAX);
    (void)snprintf(record->id, sizeof record->id, "%s", json_text_or(json_get(saved, "id"), ""));
    record->is_before_prompt = json_is_true(json_get(saved, "before_prompt"));
    gw_code code = json_u64_or(json_get(saved, "version"), 0) == RECORD_VERSION
                       ? compare_settings(record, json_get(saved, "settings"), name, error)
                       : fail(error, GW_ERR_UNSUPPORTED, "%s/%s is damaged or from a later release",
                              record->path.data, TASK_FILE);
    json_doc_free(&doc);
    return code;
}

gw_code record_load(struct task_record *record, const struct task_plan *plan, gw_error *error)
{
    struct buf text = {0};
    plan_put_digests(plan, &record->settings, NULL);
    gw_code code = record->settings.failed ? fail_no_memory(error) : GW_OK;
    if (!code && load_file(record->folder, TASK_FILE, &text))
        code = take_task(record, &text, plan->task.name, error);
    else if (!code && errno != ENOENT)
        code = fail_errno(error, errno, "cannot read %s/%s", record->path.data, TASK_FILE);
    if (!code && !load_file(record->folder, RESULT_FILE, &record->result) && errno != ENOENT)
        code = fail_errno(error, errno, "cannot read %s/%s", record->path.data, RESULT_FILE);
    buf_free(&text);
    return code;
}
