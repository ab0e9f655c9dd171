#include "bridge/jobs/journal/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"
#include "protocol/wire/record.h"

/* The only segment cannot be dropped, so two must fit in what a job may store when all is full. */
#define SEGMENT_MAX (STORE_FLOOR / 2)
#define RETRY_MS    SECOND_MS

static uint64_t total_size;

uint64_t store_total_size(void)
{
    return total_size;
}

uint64_t store_segment_size(void)
{
    return min_u64(SEGMENT_MAX, bridge.job_quota / 8);
}

static const uint64_t *as_offsets(const struct buf *buf)
{
    return (const void *)buf->data;
}

static size_t offset_count(const struct buf *buf)
{
    return buf->len / sizeof(uint64_t);
}

bool store_segment_path(char path[PATH_MAX], const char *dir, uint64_t base)
{
    return snprintf(path, PATH_MAX, "%s/%016" PRIx64 STORE_SEGMENT_SUFFIX, dir, base) < PATH_MAX;
}

/* ---- On a worker thread: these use only `dir`, `written` and `task` ---- */

static size_t records_len(const struct store_task *task)
{
    return task->records[0].len + task->records[1].len;
}

/* A write can fail as late as its close. */
static bool close_written(int fd, bool is_written)
{
    if (is_written)
        return close(fd) == 0;
    close_fd(&fd);
    return false;
}

/* Writing at a position makes it safe to try again after a partial write. */
static bool write_records(const struct store *store)
{
    const struct store_task *task = &store->task;
    bool is_new = store->written == task->base;
    char path[PATH_MAX];
    if (!store_segment_path(path, store->dir, task->base))
        return fail_with(ENAMETOOLONG);
    int fd = open(path, O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT : 0), 0600);
    if (fd < 0)
        return false;

    uint8_t header[SEGMENT_HEADER_LEN];
    segment_encode(task->base, header);
    bool ok = !is_new || write_at(fd, header, sizeof header, 0);
    off_t position = (off_t)(sizeof header + store->written - task->base);
    for (size_t i = 0; ok && i < COUNT_OF(task->records); i++) {
        ok = write_at(fd, task->records[i].data, task->records[i].len, position);
        position += (off_t)task->records[i].len;
    }
    return close_written(fd, ok);
}

static bool write_summary(const struct store *store)
{
    static const char draft[] = STORE_SUMMARY_NAME ".new";
    int dir = open(store->dir, O_PATH | O_CLOEXEC);
    if (dir < 0)
        return false;
    int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const struct buf *summary = &store->task.summary;
    bool ok = fd >= 0 && close_written(fd, write_at(fd, summary->data, summary->len, 0)) &&
              renameat(dir, draft, dir, STORE_SUMMARY_NAME) == 0;
    close_fd(&dir);
    return ok;
}

static void remove_segments(const struct store *store, const struct buf *bases)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < offset_count(bases); i++)
        if (store_segment_path(path, store->dir, as_offsets(bases)[i]))
            unlink(path);
}

static void do_task(uv_work_t *work)
{
    struct store *store = CONTAINER_OF(work, struct store, task.work);
    struct store_task *task = &store->task;
    remove_segments(store, &task->removals);
    bool ok = (store->written > task->base || mkdir(store->dir, 0700) == 0 || errno == EEXIST) &&
              (records_len(task) == 0 || write_records(store)) &&
              (task->summary.len == 0 || write_summary(store));
    task->error = ok ? 0 : errno;
}

/* The summary goes last, or the next bridge would make a new one from the segments. */
static void remove_folder(uv_work_t *work)
{
    const struct store *store = CONTAINER_OF(work, struct store, task.work);
    remove_segments(store, &store->bases);
    remove_tree(store->dir, &(struct fault){0});
}

/* ---- On the loop ---- */

static void free_store(uv_work_t *work, int status)
{
    (void)status;
    struct store *store = CONTAINER_OF(work, struct store, task.work);
    buf_free(&store->task.summary);
    buf_free(&store->task.removals);
    buf_free(&store->summary);
    buf_free(&store->bases);
    free(store->dir);
    free(store);
}

static void queue(struct store *store, uv_work_cb work, uv_after_work_cb done)
{
    store->is_busy = true;
    if (uv_queue_work(bridge.loop, &store->task.work, work, done) < 0)
        abort(); /* only for a NULL callback */
}

static void on_retry(struct alarm *alarm)
{
    store_flush(CONTAINER_OF(alarm, struct store, retry));
}

static void note_failure(struct store *store, int error)
{
    if (!store->error)
        bridge_log("cannot write the journal in %s: %s", store->dir, strerror(error));
    store->error = error;
    store->failures++;
    alarm_set(&store->retry, RETRY_MS, on_retry);
}

static void on_task_done(uv_work_t *work, int status)
{
    (void)status;
    struct store *store = CONTAINER_OF(work, struct store, task.work);
    struct store_task *task = &store->task;
    store->is_busy = false;
    if (store->is_doomed) {
        free(task->loan);
        queue(store, remove_folder, free_store);
        return;
    }
    ring_take_back(store->source, task->loan);
    if (task->error) {
        note_failure(store, task->error);
    } else {
        store->error = 0;
        store->failures = 0;
        store->written += records_len(task);
        total_size += records_len(task);
        buf_free(&task->summary);
        store_flush(store);
    }
    store->changed(store->user);
}

/* A new segment begins only between tasks, and so only between records. */
static bool choose_segment(struct store *store)
{
    size_t count = offset_count(&store->bases);
    store->task.base = count ? as_offsets(&store->bases)[count - 1] : 0;
    if (count > 0 && (store->written - store->task.base < store_segment_size() || store->error ||
                      store->source->end == store->written))
        return true;
    store->task.base = store->written;
    store->bases.failed = false;
    return buf_add(&store->bases, &store->written, sizeof store->written);
}

static bool prepare_task(struct store *store)
{
    struct store_task *task = &store->task;
    buf_clear(&task->removals);
    if (!choose_segment(store) ||
        !buf_add(&task->removals, store->bases.data, store->dropped * sizeof(uint64_t)))
        return false;
    ring_spans(store->source, store->written, store->source->end - store->written, task->records);
    task->loan = ring_lend(store->source);
    buf_drop_front(&store->bases, task->removals.len);
    store->dropped = 0;
    if (store->summary.len > 0) {
        buf_free(&task->summary);
        task->summary = store->summary;
        store->summary = (struct buf){0};
    }
    return true;
}

static bool has_work(const struct store *store)
{
    return store->written < store->source->end || store->summary.len > 0 || store->dropped > 0 ||
           store->error;
}

void store_flush(struct store *store)
{
    if (store->is_paused || store->is_busy || alarm_is_set(&store->retry) || !has_work(store))
        return;
    if (prepare_task(store))
        queue(store, do_task, on_task_done);
    else
        note_failure(store, ENOMEM);
}

void store_summarize(struct store *store, struct buf *summary)
{
    buf_free(&store->summary);
    store->summary = *summary;
    *summary = (struct buf){0};
    store_flush(store);
}

bool store_is_settled(const struct store *store)
{
    return !store->is_busy;
}

struct store *store_new(const char *dir, struct ring *source, void (*changed)(void *user),
                        void *user)
{
    struct store *store = malloc(sizeof *store);
    char *copy = store ? strdup(dir) : NULL;
    if (!copy) {
        free(store);
        return NULL;
    }
    *store = (struct store){.dir = copy, .source = source, .changed = changed, .user = user};
    return store;
}

bool store_adopt_segment(struct store *store, uint64_t base, uint64_t end)
{
    if (!buf_add(&store->bases, &base, sizeof base))
        return false;
    total_size += end - base;
    store->written = store->inherited = end;
    return true;
}

void store_destroy(struct store *store)
{
    total_size -= store->written - store_oldest(store);
    alarm_cancel(&store->retry);
    store->is_doomed = true;
    if (!store->is_busy)
        queue(store, remove_folder, free_store);
}

void store_abandon(struct store *store)
{
    total_size -= store->written - store_oldest(store);
    free_store(&store->task.work, 0);
}

uint64_t store_oldest(const struct store *store)
{
    return store->bases.len > 0 ? as_offsets(&store->bases)[store->dropped] : 0;
}

bool store_drop_before(struct store *store, uint64_t limit)
{
    if (store->dropped + 1 >= offset_count(&store->bases))
        return false;
    uint64_t end = as_offsets(&store->bases)[store->dropped + 1];
    if (end > limit)
        return false;
    total_size -= end - store_oldest(store);
    store->dropped++;
    store_flush(store);
    return true;
}

bool store_start_over(struct store *store, uint64_t offset)
{
    uint64_t size = store->written - store_oldest(store);
    store->bases.failed = false;
    if (!buf_add(&store->bases, &offset, sizeof offset))
        return false;
    total_size -= size;
    store->dropped = offset_count(&store->bases) - 1;
    store->written = offset;
    store->inherited = 0;
    return true;
}

bool store_locate(const struct store *store, uint64_t offset, struct segment *segment)
{
    segment->end = store->written;
    for (size_t i = offset_count(&store->bases); i-- > store->dropped;) {
        segment->base = as_offsets(&store->bases)[i];
        if (segment->base <= offset)
            return offset < segment->end &&
                   store_segment_path(segment->path, store->dir, segment->base);
        segment->end = segment->base;
    }
    return false;
}
