#include "bridge/files/tracker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bridge/files/report.h"
#include "bridge/files/rescan.h"
#include "bridge/files/work.h"
#include "protocol/disk/disk.h"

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

struct tally {
    const struct tracker *tracker;
    struct report report;
};

static bool count(void *user, const struct entry *was, const struct entry *now)
{
    struct tally *tally = user;
    if (tally->tracker->baseline >= 0)
        report_pair(&tally->report, was, now, 0);
    return !tally->tracker->abandoned;
}

static void run_scan(struct work *work)
{
    struct tracker *tracker = CONTAINER_OF(work, struct tracker, work);
    if (tracker->started && tracker->baseline < 0)
        return; /* the first scan's fault stands */
    struct tally tally = {.tracker = tracker};
    struct walk walk = {.top = tracker->directory, .exclude = buf_text(&tracker->exclude)};
    if (rescan(&tracker->baseline, walk, count, &tally, &tracker->fault))
        report_write(&tally.report, &tracker->report, TRACKER_REPORT_MAX);
    report_free(&tally.report);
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

static struct tracker *new_tracker(const char *directory, const char *exclude)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->work = (struct work){.run = run_scan, .done = on_done};
    tracker->baseline = -1;
    tracker->directory = strdup(directory);
    if (tracker->directory && buf_add_text(&tracker->exclude, exclude ? exclude : ""))
        return tracker;
    destroy(tracker);
    return NULL;
}

struct tracker *tracker_start(const char *directory, const char *exclude, tracker_fn *ready,
                              void *user)
{
    struct tracker *tracker = new_tracker(directory, exclude);
    if (tracker)
        tracker_report(tracker, ready, user);
    return tracker;
}

struct tracker *tracker_adopt(const char *directory, int baseline)
{
    struct tracker *tracker = new_tracker(directory, NULL);
    if (tracker) {
        tracker->baseline = baseline;
        tracker->started = true;
    }
    return tracker;
}

int tracker_baseline(const struct tracker *tracker)
{
    return tracker ? tracker->baseline : -1;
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
