#include "host/inspector/batch/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "host/inspector/failure.h"
#include "protocol/base/amount.h"
#include "protocol/base/json.h"
#include "protocol/disk/disk.h"

/* The folder is held open, so that a new one of the same name cannot get its number. */
static gw_code watch(struct batch_folder *folder, gw_error *error)
{
    struct stat held, named;
    if (folder->batch && fstat(folder->fd, &held) == 0 && stat(folder->path, &named) == 0 &&
        held.st_dev == named.st_dev && held.st_ino == named.st_ino)
        return GW_OK;
    gw_batch_close(folder->batch);
    folder->batch = NULL;
    close_fd(&folder->fd);
    if ((folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAILURE(error, GW_ERR_IO, "cannot open %s: %s", folder->path, strerror(errno));
    return gw_batch_watch(folder->path, &folder->batch, error);
}

gw_code batch_folder_open(struct batch_folder *folder, const char *path, const char *const *secrets,
                          gw_error *error)
{
    *folder = (struct batch_folder){.path = path, .secrets = secrets, .fd = -1};
    list_init(&folder->runs);
    if (!(folder->real_path = realpath(path, NULL)))
        return FAILURE(error, GW_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    gw_code code = watch(folder, error);
    return code ? code : gw_masker_new(secrets, &folder->masker, error);
}

void batch_folder_close(struct batch_folder *folder)
{
    gw_masker_free(folder->masker);
    gw_batch_close(folder->batch);
    close_fd(&folder->fd);
    free(folder->real_path);
}

static gw_code read_news(struct batch_folder *folder, gw_error *error)
{
    const gw_batch_event *event;
    gw_code code = watch(folder, error);
    while (code == GW_OK)
        code = gw_batch_next(folder->batch, &event, 0, error);
    return code == GW_AGAIN || code == GW_END ? GW_OK : code;
}

/* ---- The table ---- */

static void put_masked(const struct batch_folder *folder, struct buf *out, const char *key,
                       const char *text)
{
    size_t start = out->len;
    json_put_text(out, key, text);
    if (text && !out->failed)
        gw_masker_apply(folder->masker, out->data + start, out->len - start);
}

static void put_if_known(struct buf *out, const char *key, double figure)
{
    if (figure >= 0)
        json_put_double(out, key, figure);
}

static uint64_t ms_since(uint64_t then_ms)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return excess((uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000, then_ms);
}

/* One that nobody follows may have ended long ago, so it has no time. */
static void put_attempt(const struct batch_folder *folder, const gw_attempt *attempt,
                        bool is_active, struct buf *out)
{
    bool is_running = attempt->state == GW_ATTEMPT_RUNNING;
    bool is_left = is_running && !is_active;
    json_open_object(out, NULL);
    json_put_text(out, "state", is_left ? "left" : gw_attempt_state_name(attempt->state));
    put_masked(folder, out, "text", attempt->text);
    put_masked(folder, out, "session", attempt->session);
    if (is_running && attempt->name && strcmp(attempt->sandbox, attempt->name) != 0)
        json_put_bool(out, "shared", true);
    if (is_running && !is_left) {
        put_masked(folder, out, "step", attempt->step);
        json_put_u64(out, "ms", ms_since(attempt->started_ms));
    } else if (attempt_is_done(attempt)) {
        put_masked(folder, out, "outcome", attempt->outcome);
        json_put_u64(out, "ms", attempt->duration_ms);
        json_put_u64(out, "tokens", attempt->tokens);
        put_if_known(out, "cost", attempt->cost_usd);
    }
    json_close_object(out);
}

static void put_task(const struct batch_folder *folder, const gw_batch_task *task,
                     const gw_batch_status *status, struct buf *out)
{
    json_open_object(out, NULL);
    json_put_text(out, "id", task->id);
    put_masked(folder, out, "title", task->title);
    json_put_u64(out, "best", task->best);
    json_open_array(out, "attempts");
    for (uint64_t i = 0; i < status->attempts; i++)
        put_attempt(folder, task->attempts[i], status->is_active, out);
    json_close_array(out);
    json_close_object(out);
}

gw_code batch_folder_put_table(struct batch_folder *folder, struct buf *out, gw_error *error)
{
    gw_code code = read_news(folder, error);
    if (code != GW_OK)
        return code;
    const gw_batch_status *status = gw_batch_describe(folder->batch);
    json_open_object(out, NULL);
    /* The page may be passed on, but not the path. */
    json_put_text(out, "name", strrchr(folder->real_path, '/') + 1);
    json_put_bool(out, "active", status->is_active);
    put_masked(folder, out, "error", status->error);
    json_put_u64(out, "attempts", status->attempts);
    json_put_u64(out, "ms_left", status->time_left_ms);
    put_if_known(out, "cost", status->cost_usd);
    put_if_known(out, "pass_at", gw_batch_pass_at(folder->batch, status->attempts));
    json_open_array(out, "tasks");
    for (size_t i = 0; i < status->task_count; i++)
        put_task(folder, status->tasks[i], status, out);
    json_close_array(out);
    json_close_object(out);
    return out->failed ? NO_MEMORY(error) : GW_OK;
}

/* ---- One attempt ---- */

gw_code batch_folder_find(struct batch_folder *folder, const char *name, const gw_attempt **attempt,
                          gw_error *error)
{
    gw_code code = read_news(folder, error);
    if (code != GW_OK)
        return code;
    const gw_batch_status *status = gw_batch_describe(folder->batch);
    size_t len = strcspn(name, "/");
    uint64_t number;
    bool is_numbered = name[len] && parse_whole_number(name + len + 1, &number) && number > 0 &&
                       number <= status->attempts;
    for (size_t i = 0; is_numbered && i < status->task_count; i++) {
        const gw_batch_task *task = status->tasks[i];
        if (strncmp(task->id, name, len) == 0 && !task->id[len]) {
            *attempt = task->attempts[number - 1];
            return GW_OK;
        }
    }
    return FAILURE(error, GW_ERR_NOT_FOUND, "the batch has no such attempt");
}

char *batch_folder_file(const struct batch_folder *folder, const gw_attempt *attempt,
                        const char *file)
{
    struct buf path = {0};
    buf_printf(&path, "%s/%s/%" PRIu64 "/%s", folder->path, attempt->id, attempt->number, file);
    return buf_take(&path);
}

gw_code batch_folder_put_patch(const struct batch_folder *folder, const gw_attempt *attempt,
                               struct buf *out, gw_error *error)
{
    const gw_diffs_options options = {.size = sizeof options, .secrets = folder->secrets};
    char *path = batch_folder_file(folder, attempt, ATTEMPT_PATCH), *line = NULL;
    gw_code code = !path                      ? NO_MEMORY(error)
                   : attempt_is_done(attempt) ? gw_patch_diff(path, &options, &line, error)
                                              : GW_AGAIN;
    if (code == GW_OK)
        buf_add_text(out, line);
    else if (code == GW_AGAIN)
        buf_add_text(out, "{\"problem\":\"the attempt is not done\"}");
    else if (code == GW_ERR_NOT_FOUND)
        buf_add_text(out, "{\"problem\":\"the attempt left no patch\"}");
    else
        buf_add_text(out, "{\"problem\":\"its " ATTEMPT_PATCH " cannot be read\"}");
    free(path);
    free(line);
    return out->failed || code == GW_ERR_NO_MEMORY ? NO_MEMORY(error) : GW_OK;
}
