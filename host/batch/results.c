/* The files in a batch's folder. Each appears whole or not at all, and has its secrets masked. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/batch/runner.h"
#include "host/core/timing.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"
#include "protocol/disk/entry.h"

/* Like a recording: masking finds only the secrets that it knows. */
#define FILE_MODE (S_IRUSR | S_IWUSR)

#define EARLIER_FOLDER "earlier" /* beside those of a task's attempts */

bool attempt_path(struct buf *path, const char *out, const gw_attempt *attempt, const char *file)
{
    buf_clear(path);
    return buf_printf(path, "%s%s%s/%" PRIu64 "/%s", text_or(out, ""), out ? "/" : "", attempt->id,
                      attempt->number, file);
}

static bool own_path(struct buf *path, const struct worker *worker, const char *file)
{
    return attempt_path(path, worker->runner->out, &worker->attempt->shown, file);
}

bool exact_patch_path(struct buf *path, const struct worker *worker)
{
    return buf_printf(path, "%s/%s.patch", worker->runner->patches, worker->attempt->name);
}

static gw_code write_whole(const struct buf *path, const char *data, size_t len, gw_error *error)
{
    struct fault fault;
    if (path->failed || !data)
        return fail_no_memory(error);
    return replace_file(path->data, data, len, FILE_MODE, true, &fault)
               ? GW_OK
               : fail_with_fault(error, &fault);
}

static gw_code write_line(const struct buf *path, struct buf *line, gw_error *error)
{
    bool is_ended = buf_add_char(line, '\n');
    return write_whole(path, is_ended ? line->data : NULL, line->len, error);
}

/* ---- Texts ---- */

void put_brief(struct buf *out, const char *key, const struct runner *runner, const char *text,
               size_t max)
{
    struct buf copy = {0};
    if (!text)
        return;
    /* Masking comes first, since half a secret would not be found. */
    if (buf_add_text(&copy, text) && copy.len) {
        gw_masker_apply(runner->masker, copy.data, copy.len);
        size_t len = (size_t)min_u64(copy.len, max);
        while (len && ((uint8_t)copy.data[len] & 0xC0) == 0x80)
            len--;
        buf_truncate(&copy, len);
        text_defuse_line(copy.data);
    }
    out->failed |= copy.failed;
    json_put_text(out, key, buf_text(&copy));
    buf_free(&copy);
}

void event_open_masked(struct buf *out, gw_batch_event_type type, const struct worker *worker,
                       const char *text)
{
    event_open(out, type, worker->attempt, NULL);
    put_brief(out, "text", worker->runner, text, sizeof(gw_error));
}

void worker_tell(struct worker *worker, gw_batch_event_type type, const char *text)
{
    struct buf event = {0};
    event_open_masked(&event, type, worker, text);
    runner_tell(worker->runner, &event);
}

/* ---- An attempt's files ---- */

gw_code result_load(const char *out, const gw_attempt *attempt, struct buf *json, gw_error *error)
{
    struct buf path = {0};
    struct json_doc doc = {0};
    gw_code code = GW_OK;
    if (!attempt_path(&path, out, attempt, RESULT_FILE))
        code = fail_no_memory(error);
    else if (!load_file(AT_FDCWD, path.data, json))
        code = fail_errno(error, errno, "cannot read %s", path.data);
    struct json result = json_parse(&doc, buf_text(json), json->len, JSON_DEPTH_MAX);
    struct buf line = {0};
    json_put_value(&line, NULL, result);
    if (!code && (doc.error == json_no_memory || line.failed))
        code = fail_no_memory(error);
    else if (!code && !json_is(json_get(result, "type"), "result"))
        code = fail(error, GW_ERR_NOT_FOUND, "%s is damaged", path.data);
    json_doc_free(&doc);
    buf_free(&path);
    buf_free(json);
    *json = line;
    return code;
}

gw_code saved_result_read(struct saved_result *saved, const struct worker *worker, gw_error *error)
{
    gw_code code = result_load(worker->runner->out, &worker->attempt->shown, &saved->text, error);
    if (code)
        return code;
    if (buf_add_char(&saved->text, '\n'))
        saved->json = json_parse(&saved->doc, saved->text.data, saved->text.len, JSON_DEPTH_MAX);
    return json_exists(saved->json) ? GW_OK : fail_no_memory(error);
}

void saved_result_free(struct saved_result *saved)
{
    json_doc_free(&saved->doc);
    buf_free(&saved->text);
}

/* So that it names its own files, and not those of the try that takes its place. */
static gw_code move_result(struct json result, const char *out, const char *folder, gw_error *error)
{
    struct buf json = {0}, path = {0};
    json_open_object(&json, NULL);
    JSON_EACH_MEMBER (key, result) {
        const char *file = json_text(json_next(key));
        buf_clear(&path);
        if (file &&
            (json_is(key, "patch") || json_is(key, "recording") || json_is(key, "trajectory")) &&
            buf_printf(&path, "%s/%s", folder + strlen(out) + 1, path_name(file)))
            json_put_text(&json, json_text(key), path.data);
        else
            json_put_value(&json, json_text_or(key, ""), json_next(key));
    }
    json_close_object(&json);
    buf_clear(&path);
    buf_printf(&path, "%s/" RESULT_FILE, folder);
    gw_code code = write_line(&path, &json, error);
    buf_free(&json);
    buf_free(&path);
    return code;
}

static gw_code set_aside(const struct worker *worker, struct json result, gw_error *error)
{
    const gw_attempt *attempt = &worker->attempt->shown;
    const char *out = worker->runner->out;
    struct buf from = {0}, to = {0};
    struct fault fault;
    unsigned count = 0;
    do
        buf_clear(&to);
    while (buf_printf(&to, "%s/%s/" EARLIER_FOLDER "/%" PRIu64 ".%u", out, attempt->id,
                      attempt->number, ++count) &&
           access(to.data, F_OK) == 0);
    gw_code code;
    if (to.failed || !own_path(&from, worker, ""))
        code = fail_no_memory(error);
    else if (!make_parents(to.data, &fault))
        code = fail_with_fault(error, &fault);
    else if (rename(from.data, to.data) != 0)
        code = fail_errno(error, errno, "cannot move %s", from.data);
    else
        code = move_result(result, out, to.data, error);
    buf_free(&from);
    buf_free(&to);
    return code;
}

static gw_code keep_paid_work(const struct worker *worker, gw_error *error)
{
    struct saved_result saved = {0};
    gw_code code = saved_result_read(&saved, worker, error);
    if (code == GW_ERR_NOT_FOUND)
        code = GW_OK;
    else if (!code && (json_exists(json_get(saved.json, "session")) ||
                       json_exists(json_get(saved.json, "patch"))))
        code = set_aside(worker, saved.json, error);
    saved_result_free(&saved);
    return code;
}

gw_code results_clear(struct worker *worker, gw_error *error)
{
    static const char *const files[] = {RESULT_FILE, PATCH_FILE, RECORDING_FILE, TRAJECTORY_FILE};
    struct buf path = {0};
    struct fault fault;
    gw_code code = keep_paid_work(worker, error);
    if (!code && !own_path(&path, worker, RESULT_FILE))
        code = fail_no_memory(error);
    if (!code && !make_parents(path.data, &fault))
        code = fail_with_fault(error, &fault);
    bool had_any = false;
    for (size_t i = 0; !code && i < COUNT_OF(files); i++) {
        if (!own_path(&path, worker, files[i]))
            code = fail_no_memory(error);
        else if (unlink(path.data) == 0)
            had_any = true;
        else if (errno != ENOENT)
            code = fail_errno(error, errno, "cannot remove %s", path.data);
    }
    if (!code && had_any && !(own_path(&path, worker, "") && flush_directory(path.data)))
        code = fail_errno(error, errno, "cannot write %s", buf_text(&path));
    buf_free(&path);
    return code;
}

static void put_file(struct buf *json, const char *key, const struct worker *worker,
                     const char *file)
{
    struct buf path = {0};
    json->failed |= !attempt_path(&path, NULL, &worker->attempt->shown, file);
    json_put_text(json, key, path.data);
    buf_free(&path);
}

/* Mapped, so that only the pages with a secret on them take memory of our own. */
static gw_code mask_patch(const struct worker *worker, int fd, size_t size, bool *is_changed,
                          gw_error *error)
{
    struct buf path = {0};
    char *exact = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    char *masked = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0) : NULL;
    gw_code code = exact == MAP_FAILED || masked == MAP_FAILED
                       ? fail_errno(error, errno, "cannot read the patch")
                       : GW_OK;
    if (!code && size) {
        secrets_scan(&worker->runner->secrets, &(struct mask_scan){0}, exact, masked, size, true);
        *is_changed = memcmp(exact, masked, size) != 0;
    }
    own_path(&path, worker, PATCH_FILE);
    if (!code)
        code = write_whole(&path, size ? masked : "", size, error);
    if (size && exact != MAP_FAILED)
        munmap(exact, size);
    if (size && masked != MAP_FAILED)
        munmap(masked, size);
    buf_free(&path);
    return code;
}

/* A patch that masking has changed is no longer the agent's work, so the exact one stays too. */
static gw_code save_patch(struct worker *worker, const char *exact, struct buf *json,
                          gw_error *error)
{
    struct stat status;
    struct fault fault;
    bool is_changed = false;
    int fd = open_regular(exact, &status, &fault);
    gw_code code = fd < 0 ? fail_with_fault(error, &fault)
                          : mask_patch(worker, fd, (size_t)status.st_size, &is_changed, error);
    if (!code && is_changed && !flush_fd(fd))
        code = fail_errno(error, errno, "cannot write %s", exact);
    close_fd(&fd);
    put_file(json, "patch", worker, PATCH_FILE);
    if (!code && is_changed) {
        gw_error notice;
        fail(&notice, GW_OK, "a secret is masked in its patch; the exact one is %s", exact);
        worker_tell(worker, GW_BATCH_WARNING, notice.message);
        json_put_bytes_text(json, "exact_patch", exact);
    }
    return code;
}

/* Those of saves that were cut short, once there is a whole one. */
static void drop_partial_recordings(const struct worker *worker)
{
    struct buf path = {0};
    DIR *folder = own_path(&path, worker, "") ? opendir(path.data) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts(entry->d_name, RECORDING_FILE ".part-"))
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    buf_free(&path);
}

/* It can be made again from the recording, so the result does not wait for it. */
static void save_trajectory(struct worker *worker, const char *session, struct buf *json)
{
    struct buf path = {0};
    gw_recording *recording = NULL;
    gw_error error;
    json->failed |= !own_path(&path, worker, RECORDING_FILE);
    if (!json->failed && access(path.data, F_OK) == 0) {
        put_file(json, "recording", worker, RECORDING_FILE);
        drop_partial_recordings(worker);
        gw_code code =
            session ? gw_recording_open(path.data, &recording, &error) : GW_ERR_NOT_FOUND;
        json->failed |= !own_path(&path, worker, TRAJECTORY_FILE);
        if (!code && !json->failed &&
            !(code = gw_trajectory_save(recording, session, path.data, &error)))
            put_file(json, "trajectory", worker, TRAJECTORY_FILE);
        if (code && code != GW_ERR_NOT_FOUND)
            worker_tell(worker, GW_BATCH_WARNING, error.message);
    }
    gw_recording_close(recording);
    buf_free(&path);
}

static gw_attempt_state state_of(const gw_task_result *result)
{
    return result->exit_code == 0                           ? GW_ATTEMPT_PASSED
           : result->code || result->cause > GW_CAUSE_AGENT ? GW_ATTEMPT_ERROR
                                                            : GW_ATTEMPT_FAILED;
}

static void open_result(struct buf *json, const gw_attempt *attempt, gw_attempt_state state)
{
    json_open_object(json, NULL);
    json_put_text(json, "type", "result");
    json_put_u64(json, "version", BATCH_VERSION);
    json_put_text(json, "id", attempt->id);
    json_put_u64(json, "attempt", attempt->number);
    json_put_text(json, "state", gw_attempt_state_name(state));
}

/* Less what speaks of the named task, which is about to be forgotten. */
static void put_tasks_own(struct buf *json, const struct worker *worker, const char *text)
{
    struct json_doc doc = {0};
    struct json result = json_parse(&doc, text, strlen(text), JSON_DEPTH_MAX);
    size_t start = json->len;
    json->failed |= !json_exists(result);
    JSON_EACH_MEMBER (key, result)
        if (!json_is(key, "type") && !json_is(key, "patch") && !json_is(key, "saved") &&
            !json_is(key, "unfinished") && !json_is(key, "remedy") && !json_is(key, "kept"))
            json_put_value(json, json_text_or(key, ""), json_next(key));
    if (!json->failed)
        gw_masker_apply(worker->runner->masker, json->data + start, json->len - start);
    json_doc_free(&doc);
}

/* The named task is forgotten next, so the folders that lead to the result must last too. */
static gw_code flush_folders(const struct worker *worker, gw_error *error)
{
    struct buf path = {0};
    bool is_flushed = own_path(&path, worker, "..") && flush_directory(path.data) &&
                      flush_directory(worker->runner->out);
    gw_code code =
        is_flushed ? GW_OK : fail_errno(error, errno, "cannot write %s", buf_text(&path));
    buf_free(&path);
    return code;
}

gw_code results_save(struct worker *worker, const gw_task_result *result, bool stands,
                     gw_error *error)
{
    const gw_attempt *attempt = &worker->attempt->shown;
    struct buf json = {0}, path = {0};
    open_result(&json, attempt, state_of(result));
    put_tasks_own(&json, worker, result->json);
    if (!stands)
        json_put_bool(&json, "cut_short", true);
    else if (result->sandbox)
        json_put_bool(&json, "kept", result->kept);
    json_put_u64(&json, "duration_ms", excess(calendar_now(), attempt->started_ms));
    /* An earlier process may have fetched it from a sandbox that has since gone. */
    json.failed |= !exact_patch_path(&path, worker);
    gw_code code = !json.failed && access(path.data, F_OK) == 0
                       ? save_patch(worker, path.data, &json, error)
                       : GW_OK;
    save_trajectory(worker, result->session, &json);
    json_close_object(&json);
    own_path(&path, worker, RESULT_FILE);
    if (!code && !(code = write_line(&path, &json, error)))
        code = flush_folders(worker, error);
    buf_free(&json);
    buf_free(&path);
    return code;
}

/* ---- The batch's own ---- */

/* For an attempt whose folder has been removed, the events still know how it went. */
static gw_code list_result(const struct runner *runner, const gw_attempt *attempt,
                           const struct draft *draft, gw_error *error)
{
    struct buf line = {0};
    gw_code code = result_load(runner->out, attempt, &line, error);
    if (code == GW_ERR_NOT_FOUND) {
        buf_clear(&line);
        open_result(&line, attempt, attempt->state);
        json_put_text(&line, "outcome", attempt->outcome);
        json_put_i64(&line, "exit_code", attempt->exit_code);
        json_close_object(&line);
        code = GW_OK;
    }
    if (!code && !buf_add_char(&line, '\n'))
        code = fail_no_memory(error);
    if (!code && !write_all(draft->fd, line.data, line.len))
        code = fail_errno(error, errno, "cannot write %s", draft->path.data);
    buf_free(&line);
    return code;
}

static gw_code list_into(const struct runner *runner, const char *path, gw_error *error)
{
    const gw_batch_status *status = &runner->events.roster.status;
    struct drafting drafting = {0};
    struct draft draft;
    struct fault fault;
    gw_code code = draft_open(&draft, &drafting, path, FILE_MODE, 0, &fault)
                       ? GW_OK
                       : fail_with_fault(error, &fault);
    for (uint64_t i = 0; !code && i < status->task_count * status->attempts; i++) {
        const gw_attempt *attempt =
            status->tasks[i / status->attempts]->attempts[i % status->attempts];
        if (is_done(attempt))
            code = list_result(runner, attempt, &draft, error);
    }
    if (!code && !draft_commit(&draft, NULL, &fault))
        code = fail_with_fault(error, &fault);
    draft_close(&draft);
    return code;
}

gw_code results_list(struct runner *runner, gw_error *error)
{
    struct buf path = {0};
    gw_code code = buf_printf(&path, "%s/" RESULTS_FILE, runner->out)
                       ? list_into(runner, path.data, error)
                       : fail_no_memory(error);
    close_fd(&runner->results_fd);
    if (!code && (runner->results_fd = open(path.data, O_WRONLY | O_CLOEXEC)) < 0)
        code = fail_errno(error, errno, "cannot write %s", path.data);
    buf_free(&path);
    return code;
}

gw_code results_summarize(const struct runner *runner, gw_error *error)
{
    struct buf path = {0}, json = {0};
    buf_printf(&path, "%s/" SUMMARY_FILE, runner->out);
    roster_put_summary(&runner->events.roster, &json);
    gw_code code = write_line(&path, &json, error);
    buf_free(&path);
    buf_free(&json);
    return code;
}
