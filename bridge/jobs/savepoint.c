#include "bridge/jobs/savepoint.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bridge/files/tracker.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define KEYS_LEN_MAX (4 * MIB)

/* The start of the file; the job's keys follow. */
struct slots {
    _Atomic uint64_t latest;
    struct savepoint of[2];
};

struct savepoints {
    int file;
    struct slots *slots;
    size_t keys_saved;
};

static bool open_savepoints(struct job *job, int file)
{
    struct savepoints *savepoints = calloc(1, sizeof *savepoints);
    if (savepoints && (savepoints->slots = map_shared(file, sizeof(struct slots)))) {
        savepoints->file = file;
        job->savepoints = savepoints;
        return true;
    }
    free(savepoints);
    close_fd(&file);
    return false;
}

void savepoints_begin(struct job *job)
{
    if (!bridge.orphan_ms)
        return;
    bool has_queue = job->spec.has_stdin || job->spec.pty;
    int queue = has_queue ? open_memory_file("gangway-stdin", 0) : -1;
    if (queue >= 0)
        queue_use_file(&job->input.queue, queue, 0);
    if ((queue >= 0 || !has_queue) && (job->journal.spool = spool_new()) &&
        open_savepoints(job, open_memory_file("gangway-savepoint", sizeof(struct slots))))
        return;
    bridge_log("job %s would not outlive the bridge: %s", job->spec.id, strerror(errno));
    savepoints_end(job);
}

void savepoints_end(struct job *job)
{
    run_release(&job->run);
    queue_free(&job->input.queue);
    spool_free(job->journal.spool);
    job->journal.spool = NULL;
    if (!job->savepoints)
        return;
    munmap(job->savepoints->slots, sizeof(struct slots));
    close_fd(&job->savepoints->file);
    free(job->savepoints);
    job->savepoints = NULL;
}

static void save_keys(struct savepoints *savepoints, const struct buf *keys)
{
    size_t saved = savepoints->keys_saved;
    if (saved < keys->len && write_at(savepoints->file, keys->data + saved, keys->len - saved,
                                      (off_t)(sizeof(struct slots) + saved)))
        savepoints->keys_saved = keys->len;
}

void savepoint_take(struct job *job)
{
    struct savepoints *savepoints = job->savepoints;
    if (!savepoints)
        return;
    save_keys(savepoints, &job->keys);
    const struct job_input *input = &job->input;
    uint64_t next = savepoints->slots->latest + 1;
    struct savepoint *saved = &savepoints->slots->of[next % 2];
    *saved = (struct savepoint){
        .started_us = job->started_us,
        .ended_us = job->ended_us,
        .run_began_ms = job->run_began_ms,
        .deadline_ms = job->deadline_ms,
        .phase = job->phase,
        .stop_wanted = job->stop_wanted,
        .timed_out = job->timed_out,
        .removal_wanted = job->removal_wanted,
        .restarts = job->restarts,
        .quick_failures = job->quick_failures,
        .rows = job->spec.rows,
        .cols = job->spec.cols,
        .journal_end = journal_end(&job->journal),
        .acknowledged = job->journal.acknowledged,
        .epoch = job->epoch,
        .consumer_id = job->consumer_id,
        .stdin_is_open = input->is_open,
        .accepted = input->accepted,
        .from_consumer = input->from_consumer,
        .unlogged = input->unlogged,
        .is_mid_line = input->is_mid_line,
        .queue_end = input->queue.ring.end,
        .keys_len = savepoints->keys_saved,
        .request_count = job->request_count,
    };
    memcpy(saved->requests, job->requests, sizeof saved->requests);
    savepoints->slots->latest = next;
}

static int fd_of(const struct poller *poller)
{
    return poller_is_open(poller) ? poller->fd : -1;
}

const int *savepoint_held(const struct job *job, int held[HELD_COUNT])
{
    if (!job->savepoints)
        return NULL;
    held[HELD_STDIN] = fd_of(&job->input.pipe);
    held[HELD_STDOUT] = fd_of(&job->output.taps[0].poller);
    held[HELD_STDERR] = fd_of(&job->output.taps[1].poller);
    held[HELD_SPEC] = job->spec.fd;
    held[HELD_SAVEPOINT] = job->savepoints->file;
    held[HELD_QUEUE] = job->input.queue.file;
    held[HELD_BASELINE] = tracker_baseline(job->tracker);
    memcpy(held + HELD_SPOOL, job->journal.spool->fds, sizeof job->journal.spool->fds);
    return held;
}

bool savepoint_read(int file, struct savepoint *saved)
{
    struct slots slots;
    if (!read_at(file, &slots, sizeof slots, 0))
        return false;
    *saved = slots.of[slots.latest % 2];
    return (saved->journal_end > 0 && saved->journal_end < INT64_MAX / 4 &&
            saved->keys_len <= KEYS_LEN_MAX) ||
           fail_with(EINVAL);
}

static bool restore_keys(struct job *job, size_t len)
{
    char *keys = len ? buf_reserve(&job->keys, len) : NULL;
    if (!keys || !read_at(job->savepoints->file, keys, len, sizeof(struct slots)))
        return len == 0;
    buf_commit(&job->keys, len);
    job->savepoints->keys_saved = len;
    return true;
}

bool savepoint_restore(struct job *job, const struct savepoint *saved, int held[HELD_COUNT])
{
    struct job_input *input = &job->input;
    job->started_us = saved->started_us;
    job->ended_us = saved->ended_us;
    job->run_began_ms = saved->run_began_ms;
    job->deadline_ms = saved->deadline_ms;
    job->stop_wanted = saved->stop_wanted;
    job->timed_out = saved->timed_out;
    job->removal_wanted = saved->removal_wanted;
    job->restarts = (unsigned)saved->restarts;
    job->quick_failures = (unsigned)saved->quick_failures;
    job->spec.rows = saved->rows;
    job->spec.cols = saved->cols;
    job->journal.acknowledged = min_u64(saved->acknowledged, saved->journal_end);
    job->epoch = saved->epoch;
    job->consumer_id = saved->consumer_id;
    input->is_open = saved->stdin_is_open;
    input->accepted = saved->accepted;
    input->from_consumer = saved->from_consumer;
    input->unlogged = saved->unlogged;
    input->is_mid_line = saved->is_mid_line;
    job->request_count = saved->request_count;
    memcpy(job->requests, saved->requests, sizeof job->requests);

    if (held[HELD_QUEUE] >= 0)
        queue_use_file(&input->queue, held[HELD_QUEUE], saved->queue_end);
    int file = held[HELD_SAVEPOINT];
    held[HELD_QUEUE] = held[HELD_SAVEPOINT] = -1;
    return open_savepoints(job, file) && restore_keys(job, saved->keys_len);
}
