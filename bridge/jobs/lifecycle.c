#include "bridge/jobs/lifecycle.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "bridge/files/tracker.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/plumbing.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/result.h"
#include "bridge/jobs/savepoint.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define ATTENDANCE_LOOKS  16 /* within the time that a job may be unattended */
#define DRAIN_MS          250
#define LEFTOVER_GRACE_MS SECOND_MS /* shorter than a job's own, since its exit record waits */
#define BACKOFF_FIRST_MS  200
#define HEALTHY_RUN_MS    (10 * SECOND_MS)

static void enter(struct job *job, enum job_phase phase)
{
    job->phase = phase;
    job->phase_is_over = false;
    alarm_cancel(&job->phase_alarm);
}

static void on_phase_alarm(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, phase_alarm);
    job->phase_is_over = true;
    job_update(job);
}

static void on_run_changed(struct run *run)
{
    job_update(CONTAINER_OF(run, struct job, run));
}

static void on_scanned(void *user, const struct buf *report)
{
    struct job *job = user;
    if (job->phase == JOB_REPORTING) {
        struct buf note = {0};
        json_open_object(&note, NULL);
        json_put_text(&note, "bridge", "changes");
        json_put_source(&note, "changes", report->data, report->len);
        json_close_object(&note);
        journal_log(&job->journal, RECORD_NOTE, &note);
    }
    job->phase_is_over = true;
    job_update(job);
}

static bool is_abandoned(const struct job *job)
{
    return job->unattended_ms > job->spec.unattended_ms;
}

void lifecycle_stop(struct job *job, uint64_t grace_ms)
{
    if (!job->stop_wanted && job->phase == JOB_RUNNING) {
        struct buf payload = {0};
        json_open_object(&payload, NULL);
        json_put_text(&payload, "signal", "TERM");
        json_put_text(&payload, "stop",
                      job->timed_out      ? "timeout"
                      : bridge.ending     ? "shutdown"
                      : is_abandoned(job) ? "unattended"
                                          : "request");
        json_put_u64(&payload, "grace_ms", grace_ms);
        json_close_object(&payload);
        journal_log(&job->journal, RECORD_SIGNAL, &payload);
    }
    job->stop_wanted = true;
    savepoint_take(job);
    run_stop(&job->run, grace_ms);
}

static void on_timeout(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, timeout_alarm);
    /* A program that exited in time has not timed out, however long its output takes to read. */
    job->timed_out =
        !job->stop_wanted && (job->phase == JOB_RUNNING || job->phase == JOB_RESTARTING);
    lifecycle_stop(job, job->spec.grace_ms);
    job_update(job);
}

static void fail_to_start(struct job *job, int error)
{
    job->run =
        (struct run){.outcome = RUN_NOT_STARTED, .failed_step = LAUNCH_PREPARE, .status = error};
}

static void check_attendance(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, attendance_alarm);
    uint64_t pause = job->spec.unattended_ms / ATTENDANCE_LOOKS + 1;
    job->unattended_ms = reader_is_connected(job->consumer) ? 0 : job->unattended_ms + pause;
    if (!is_abandoned(job)) {
        alarm_set(alarm, pause, check_attendance);
        return;
    }
    lifecycle_stop(job, job->spec.grace_ms);
    job_update(job);
}

static void set_time_limits(struct job *job)
{
    if (job->spec.unattended_ms)
        alarm_set(&job->attendance_alarm, 0, check_attendance);
    if (job->deadline_ms)
        alarm_set(&job->timeout_alarm, excess(job->deadline_ms, uv_now(bridge.loop)), on_timeout);
}

/* The savepoint comes between the two keepers, so that it is true of whichever is found. */
static bool start_keeper(struct job *job, const int stdio[3])
{
    int held[HELD_COUNT];
    savepoint_take(job);
    return run_start(&job->run, stdio, job->spec.fd, savepoint_held(job, held), on_run_changed);
}

static void start_run(struct job *job)
{
    int stdio[3];
    bridge_log("job %s: %s %.100s", job->spec.id, job->restarts ? "restarts" : "starts",
               job->spec.program);
    run_release(&job->run);
    job->run_began_ms = uv_now(bridge.loop);
    if (job->restarts == 0) {
        job->deadline_ms = job->spec.timeout_ms ? job->run_began_ms + job->spec.timeout_ms : 0;
        set_time_limits(job);
    }
    enter(job, JOB_RUNNING);
    if (!plumbing_connect(job, stdio) || !start_keeper(job, stdio))
        fail_to_start(job, errno);
    plumbing_release(stdio);
    if (!job->spec.restart)
        close_fd(&job->spec.fd);
}

static const char *tracked_directory(const struct job *job)
{
    return job->spec.cwd ? job->spec.cwd : ".";
}

void lifecycle_begin(struct job *job)
{
    if (!job->spec.changes) {
        start_run(job);
        return;
    }
    job->tracker = tracker_start(tracked_directory(job), NULL, on_scanned, job);
    enter(job, job->tracker ? JOB_SCANNING : JOB_RUNNING);
    if (!job->tracker)
        fail_to_start(job, ENOMEM);
}

static void drop_tracker(struct job *job)
{
    tracker_free(job->tracker);
    job->tracker = NULL;
}

void lifecycle_free(struct job *job)
{
    alarm_cancel(&job->phase_alarm);
    alarm_cancel(&job->timeout_alarm);
    alarm_cancel(&job->attendance_alarm);
    drop_tracker(job);
}

/* ---- Ending a run ---- */

static void settle_result(struct job *job)
{
    if (job->result)
        return;
    struct buf result = {0}, message = {0};
    result_put(&result, &message, job);
    job->result = buf_take(&result);
    job->ended_us = wall_clock_us();
    if (job->result)
        bridge_log("job %s: %s", job->spec.id, buf_text(&message));
    buf_free(&message);
}

static void end(struct job *job)
{
    enter(job, JOB_ENDED);
    lifecycle_free(job);
    close_fd(&job->spec.fd);
    if (!job->run.is_live)
        output_close(&job->output);
}

/* Only want of memory can keep it out, and then the next update tries again. */
static void write_exit_record(struct job *job)
{
    if (journal_is_closed(&job->journal))
        return;
    settle_result(job);
    if (job->result &&
        journal_append(&job->journal, RECORD_EXITED, job->result, strlen(job->result)))
        job_save_summary(job);
    else
        alarm_set(&job->phase_alarm, SECOND_MS, on_phase_alarm);
}

static bool is_worth_restarting(const struct job *job)
{
    const struct run *run = &job->run;
    bool has_failed =
        run->outcome == RUN_EXITED && !(WIFEXITED(run->status) && WEXITSTATUS(run->status) == 0);
    return job->spec.restart && has_failed && !job->stop_wanted &&
           job->quick_failures < CRASH_LOOP_RUNS;
}

static void schedule_restart(struct job *job)
{
    uint64_t delay = (uint64_t)BACKOFF_FIRST_MS << excess(job->quick_failures, 1);
    struct buf payload = {0}, message = {0};
    json_open_object(&payload, NULL);
    json_put_u64(&payload, "delay_ms", delay);
    buf_add_text(&payload, ",\"after\":");
    result_put(&payload, &message, job);
    buf_free(&message);
    json_put_u64(&payload, "restarts", ++job->restarts);
    json_close_object(&payload);
    journal_log(&job->journal, RECORD_RESTART, &payload);
    output_close(&job->output);
    enter(job, JOB_RESTARTING);
    alarm_set(&job->phase_alarm, delay, on_phase_alarm);
}

static void conclude(struct job *job)
{
    if (!job->tracker) {
        end(job);
        return;
    }
    enter(job, JOB_REPORTING);
    tracker_report(job->tracker, on_scanned, job);
}

static void resume_tracking(struct job *job, int *baseline)
{
    static const char note[] = "{\"bridge\":\"changes_unknown\"}";
    if (*baseline >= 0 && (job->tracker = tracker_adopt(tracked_directory(job), *baseline)))
        *baseline = -1;
    else if (job->spec.changes)
        journal_append(&job->journal, RECORD_NOTE, note, strlen(note));
}

bool lifecycle_resume(struct job *job, uint64_t phase, int socket, int *baseline)
{
    if (!run_adopt(&job->run, socket, on_run_changed))
        return false;
    if (!job->spec.restart)
        close_fd(&job->spec.fd);
    if (job->result) {
        input_end(&job->input);
        end(job);
        return true;
    }
    resume_tracking(job, baseline);
    set_time_limits(job);
    if (job->stop_wanted)
        run_stop(&job->run, job->spec.grace_ms);
    if (phase == JOB_RESTARTING && !job->run.is_live) {
        output_close(&job->output);
        enter(job, JOB_RESTARTING);
        alarm_set(&job->phase_alarm, BACKOFF_FIRST_MS, on_phase_alarm);
        return true;
    }
    /* The phases after this one are gone through again, which counts the run once more. */
    job->quick_failures =
        (unsigned)excess(min_u64(job->quick_failures, CRASH_LOOP_RUNS), phase > JOB_RUNNING);
    enter(job, JOB_RUNNING);
    return true;
}

/* ---- The phases: each does nothing, or enters another ---- */

static void while_scanning(struct job *job)
{
    if (job->stop_wanted) {
        drop_tracker(job);
        fail_to_start(job, ECANCELED);
        enter(job, JOB_RUNNING);
    } else if (job->phase_is_over) {
        start_run(job);
    }
}

static void while_running(struct job *job)
{
    if (job->run.outcome == RUN_PENDING)
        return;
    bool was_quick = uv_now(bridge.loop) - job->run_began_ms < HEALTHY_RUN_MS;
    job->quick_failures = was_quick ? job->quick_failures + 1 : 0;
    input_end(&job->input);
    output_mark_owed(&job->output);
    enter(job, JOB_DRAINING);
}

/* The drain's time starts once all that the program itself wrote has been read. */
static void while_draining(struct job *job)
{
    if (!job->run.is_live || job->stop_wanted) {
        enter(job, JOB_SWEEPING);
    } else if (!output_pay(&job->output)) {
        return;
    } else if (!job->phase_is_over && !output_has_ended(&job->output)) {
        if (!alarm_is_set(&job->phase_alarm))
            alarm_set(&job->phase_alarm, DRAIN_MS, on_phase_alarm);
    } else if (job->spec.keep_children) {
        output_mark_owed(&job->output);
        enter(job, JOB_FLUSHING);
    } else {
        run_stop(&job->run, min_u64(job->spec.grace_ms, LEFTOVER_GRACE_MS));
        enter(job, JOB_SWEEPING);
    }
}

static void while_sweeping(struct job *job)
{
    if (job->run.is_live)
        return;
    output_mark_owed(&job->output);
    enter(job, JOB_FLUSHING);
}

static void while_flushing(struct job *job)
{
    job->journal.may_pass_quota = !job->run.is_live && !is_worth_restarting(job);
    if (output_pay(&job->output)) {
        if (is_worth_restarting(job))
            schedule_restart(job);
        else
            conclude(job);
    } else if (journal_blockage(&job->journal) && !is_worth_restarting(job)) {
        settle_result(job); /* whoever waits need not wait for a reader as well */
    }
}

static void while_restarting(struct job *job)
{
    if (job->stop_wanted)
        conclude(job);
    else if (job->phase_is_over)
        start_run(job);
}

static void while_reporting(struct job *job)
{
    if (job->phase_is_over || job->removal_wanted || bridge.ending == STOPPING)
        end(job);
}

void lifecycle_advance(struct job *job)
{
    static void (*const phases[])(struct job *) = {
        [JOB_SCANNING] = while_scanning,   [JOB_RUNNING] = while_running,
        [JOB_DRAINING] = while_draining,   [JOB_SWEEPING] = while_sweeping,
        [JOB_FLUSHING] = while_flushing,   [JOB_RESTARTING] = while_restarting,
        [JOB_REPORTING] = while_reporting, [JOB_ENDED] = write_exit_record,
    };
    enum job_phase before;
    do {
        before = job->phase;
        phases[before](job);
    } while (job->phase != before);
}
