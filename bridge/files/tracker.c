/* A baseline is the entries of a walk, in a file without a name. A scan reads the old one beside
 * the walk that writes the new, so a tree of any size costs little memory. */
#include "bridge/files/tracker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bridge/files/report.h"
#include "bridge/files/scratch.h"
#include "bridge/files/work.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/walk.h"

/* File times come from a clock that may tick as seldom as this. */
#define TICK_NS 10000000

static struct lane scans = {.width = 8};

struct tracker {
    struct work work;
    char *directory;
    struct buf exclude;
    int baseline; /* -1 until a scan has succeeded */
    bool started, busy;
    atomic_bool abandoned;
    struct fault fault;
    struct buf report;
    tracker_fn *callback;
    void *user;
};

/* Their content is the kernel's, or our own. */
static const char *const system_paths[] = {"/proc", "/sys", "/dev"};

struct scan {
    struct tracker *tracker;
    struct channel channel; /* reads the old baseline, and writes the new */
    int fd;
    struct entry old; /* the next that the walk has not reached */
    struct report report;
    uint64_t newest_ctime;
    struct stat skipped[COUNT_OF(system_paths) + 1];
};

static size_t read_old(struct channel *channel, void *out, size_t size)
{
    struct scan *scan = CONTAINER_OF(channel, struct scan, channel);
    ssize_t got = read_some(scan->tracker->baseline, out, size);
    if (got <= 0)
        fault_set_errno(&channel->fault, got < 0 ? errno : EIO, "cannot read the last scan");
    return got > 0 ? (size_t)got : 0;
}

static bool write_new(struct channel *channel, const void *data, size_t len)
{
    return write_all(CONTAINER_OF(channel, struct scan, channel)->fd, data, len) ||
           fault_set_errno(&channel->fault, errno, "cannot keep a scan in %s", bridge.state_dir);
}

/* Reports what the old baseline holds before `path`, or with NULL all the rest, as removed. */
static bool pass_removed(struct scan *scan, const char *path)
{
    while (scan->old.path && (!path || path_compare(scan->old.path, path) < 0)) {
        report_add(&scan->report, CHANGE_REMOVED, scan->old.path);
        if (!entry_read(&scan->channel, &scan->old))
            return false;
    }
    return true;
}

static bool compare(struct scan *scan, const struct entry *now)
{
    const struct entry *old = &scan->old;
    if (!pass_removed(scan, now->path))
        return false;
    if (!old->path || strcmp(old->path, now->path) != 0) {
        report_add(&scan->report, CHANGE_ADDED, now->path);
        return true;
    }
    if (old->ctime != now->ctime || old->size != now->size || old->mode != now->mode ||
        old->mtime != now->mtime || old->mtime_ns != now->mtime_ns || old->type != now->type)
        report_add(&scan->report, CHANGE_CHANGED, now->path);
    return entry_read(&scan->channel, &scan->old);
}

static bool is_skipped(const struct scan *scan, const struct stat *status)
{
    for (size_t i = 0; i < COUNT_OF(scan->skipped); i++)
        if (status->st_ino == scan->skipped[i].st_ino && status->st_dev == scan->skipped[i].st_dev)
            return true;
    return false;
}

static enum walk_verdict note(void *user, const struct sighting *seen)
{
    struct scan *scan = user;
    if (scan->tracker->abandoned)
        return WALK_STOP;
    if (seen->entry.type == ENTRY_DIRECTORY)
        return *seen->entry.path && is_skipped(scan, seen->status) ? WALK_PAST : WALK_ON;
    scan->newest_ctime = max_u64(scan->newest_ctime, seen->entry.ctime);
    bool ok = entry_write(&scan->channel, &seen->entry) &&
              (scan->tracker->baseline < 0 || compare(scan, &seen->entry));
    return ok ? WALK_ON : WALK_STOP;
}

static bool walk_and_compare(struct scan *scan)
{
    const struct tracker *tracker = scan->tracker;
    struct channel *channel = &scan->channel;
    for (size_t i = 0; i < COUNT_OF(scan->skipped); i++)
        (void)stat(i == 0 ? bridge.state_dir : system_paths[i - 1], &scan->skipped[i]);
    bool has_baseline = tracker->baseline >= 0;
    if (has_baseline) {
        (void)lseek(tracker->baseline, 0, SEEK_SET); /* else the checksum fails */
        if (!entry_read(channel, &scan->old))
            return false;
    }
    struct walk walk = {
        .top = tracker->directory,
        .exclude = buf_text(&tracker->exclude),
        .lenient = true,
        .visit = note,
        .user = scan,
    };
    /* If the directory itself has gone, so has all that it held. */
    bool walked = walk_tree(&walk, &channel->fault) ||
                  (has_baseline && fault_is(&channel->fault, FAULT_NOT_FOUND));
    return walked && pass_removed(scan, NULL) && channel_write_end(channel) &&
           channel_flush(channel);
}

static void run_scan(struct work *work)
{
    static const struct channel_ops ops = {.receive = read_old, .send = write_new};
    struct tracker *tracker = CONTAINER_OF(work, struct tracker, work);
    if (tracker->started && tracker->baseline < 0)
        return; /* the first scan's fault stands */
    struct scan scan = {.tracker = tracker, .channel.ops = &ops};
    scan.fd = scratch_open(&scan.channel.fault);
    if (scan.fd >= 0 && walk_and_compare(&scan)) {
        close_fd(&tracker->baseline);
        tracker->baseline = scan.fd;
        tracker->fault = (struct fault){0};
        report_write(&scan.report, &tracker->report, TRACKER_REPORT_MAX);
        /* A second write within one tick would leave a file's times as they are. */
        if (scan.newest_ctime + 2 * (uint64_t)TICK_NS > wall_clock_us() * 1000)
            nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
    } else {
        close_fd(&scan.fd);
        tracker->fault = scan.channel.fault;
    }
    channel_free(&scan.channel);
    report_free(&scan.report);
}

static void destroy(struct tracker *tracker)
{
    close_fd(&tracker->baseline);
    buf_free(&tracker->exclude);
    buf_free(&tracker->report);
    free(tracker->directory);
    free(tracker);
}

static void on_done(struct work *work, int error)
{
    struct tracker *tracker = CONTAINER_OF(work, struct tracker, work);
    if (tracker->abandoned) {
        destroy(tracker);
        return;
    }
    tracker->started = true;
    tracker->busy = false;
    struct buf report = tracker->report;
    tracker->report = (struct buf){0};
    if (error != 0 || report.failed)
        fault_set_errno(&tracker->fault, error ? error : ENOMEM, "cannot scan for changes");
    if (fault_is_set(&tracker->fault)) {
        buf_clear(&report);
        json_open_object(&report, NULL);
        fault_put(&report, &tracker->fault);
        json_close_object(&report);
    }
    tracker->callback(tracker->user, &report);
    buf_free(&report);
}

void tracker_report(struct tracker *tracker, tracker_fn *done, void *user)
{
    tracker->callback = done;
    tracker->user = user;
    tracker->busy = true;
    work_start(&tracker->work, &scans);
}

struct tracker *tracker_start(const char *directory, const char *exclude, tracker_fn *ready,
                              void *user)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->work = (struct work){.run = run_scan, .done = on_done};
    tracker->baseline = -1;
    tracker->directory = strdup(directory);
    if (!tracker->directory || !buf_printf(&tracker->exclude, "%s\n.git", exclude ? exclude : "")) {
        destroy(tracker);
        return NULL;
    }
    tracker_report(tracker, ready, user);
    return tracker;
}

const struct fault *tracker_fault(const struct tracker *tracker)
{
    return fault_is_set(&tracker->fault) ? &tracker->fault : NULL;
}

void tracker_free(struct tracker *tracker)
{
    if (tracker && tracker->busy)
        tracker->abandoned = true;
    else if (tracker)
        destroy(tracker);
}
