#include "bridge/jobs/retention.h"

#include "bridge/files/task.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/reader.h"
#include "bridge/jobs/registry.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"

#define OVER_MAX           1024
#define KIND_KEPT          256 /* of each kind, however many the others are */
#define OVER_MEMORY_MAX    (8 * MIB)
#define UNRECORDED_KEPT_MS (24 * 60 * MINUTE_MS)
#define TIDY_DELAY_MS      10
#define WORTH_DROPPING     (64 * KIB) /* from a full disk, where what is left needs room too */

/* In the order in which they make way. */
enum kind { DELIVERED, OTHER, SESSION, KINDS };

static struct list over = {&over, &over}; /* in the order of their ends */
static struct alarm tidy_alarm;
static bool disk_is_full; /* since the last tidying */

#define EACH_OVER(item) LIST_EACH (struct job, item, &over, in_over)

static bool was_delivered(const struct job *job)
{
    return job->journal.acknowledged == job->journal.exit_offset;
}

static enum kind kind_of(const struct job *job)
{
    if (job->spec.checkpoints)
        return SESSION;
    return !job->journal.store && was_delivered(job) ? DELIVERED : OTHER;
}

/* ---- Forgetting ---- */

/* A job that a client is still reading is never taken from it. */
static void forget_excess(void)
{
    size_t counts[KINDS] = {0}, total = 0;
    EACH_OVER (job) {
        counts[kind_of(job)] += !job->consumer;
        total += !job->consumer;
    }
    for (enum kind kind = DELIVERED; kind < KINDS && total > OVER_MAX; kind++) {
        EACH_OVER (job) {
            if (job->consumer || kind_of(job) != kind || total <= OVER_MAX ||
                counts[kind] <= KIND_KEPT)
                continue;
            if (kind != DELIVERED)
                bridge_log("forgetting job %s to make room", job->spec.id);
            counts[kind]--;
            total--;
            registry_discard(job);
        }
    }
}

static void on_expiry(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, expiry_alarm);
    if (!job->consumer)
        registry_discard(job);
}

/* ---- Dropping output ---- */

static bool can_drop_output(const struct job *job)
{
    return !job->consumer && !job->savepoints && journal_is_closed(&job->journal) &&
           job_has_output(job);
}

static void drop_output(struct job *job)
{
    struct fault why;
    fault_set(&why, FAULT_GAP, "the output of job %s is no longer kept", job->spec.id);
    if (!was_delivered(job))
        bridge_log("dropping the output of job %s to make room", job->spec.id);
    readers_dismiss(job, &why);
    journal_drop_output(&job->journal, job->result);
    job_save_summary(job);
}

/* The shared budget already bounds a window, so the unread output of a job whose consumer died is
 * kept whole. Whoever stopped a job has shown less interest in the rest. */
static size_t memory_of(const struct job *job)
{
    if (job->journal.store || !can_drop_output(job))
        return 0;
    return excess(ring_len(&job->journal.memory), job_was_stopped(job) ? 0 : job->journal.share);
}

static void free_memory(void)
{
    size_t used = 0;
    EACH_OVER (job)
        used += memory_of(job);
    for (enum kind kind = DELIVERED; kind <= OTHER; kind++) {
        EACH_OVER (job) {
            if (used > OVER_MEMORY_MAX && kind_of(job) == kind && memory_of(job) > 0) {
                used -= memory_of(job);
                drop_output(job);
            }
        }
    }
}

static bool is_over_total(void)
{
    return store_total_size() >= bridge.total_quota;
}

static bool holds_disk(const struct job *job, enum kind kind)
{
    return job->journal.store && can_drop_output(job) && kind_of(job) == kind;
}

static bool some_hold_disk(enum kind kind)
{
    EACH_OVER (job)
        if (holds_disk(job, kind))
            return true;
    return false;
}

static void drop_delivered_segments(void)
{
    LIST_EACH (struct job, job, &registry, node)
        while (is_over_total() && journal_give_way(&job->journal, STORE_FLOOR))
            continue;
}

/* Oldest first, but nothing that is unread goes while others have something delivered to give. */
static void drop_from_disk(enum kind kind)
{
    bool have_others_given = false;
    EACH_OVER (job) {
        if (!is_over_total() || !holds_disk(job, kind) || !store_is_settled(job->journal.store))
            continue;
        if (!was_delivered(job) && !have_others_given) {
            drop_delivered_segments();
            have_others_given = true;
        }
        if (is_over_total() && store_is_settled(job->journal.store))
            drop_output(job);
    }
}

static void drop_delivered_output(void)
{
    EACH_OVER (job)
        if (holds_disk(job, OTHER) && was_delivered(job) && store_is_settled(job->journal.store) &&
            job->journal.exit_offset - journal_oldest(&job->journal) > WORTH_DROPPING)
            drop_output(job);
}

static void tidy(struct alarm *alarm)
{
    (void)alarm;
    if (disk_is_full)
        drop_delivered_output();
    disk_is_full = false;
    forget_excess();
    free_memory();
    drop_from_disk(OTHER);
    drop_delivered_segments();
    drop_from_disk(SESSION);
}

/* From an alarm, so that no job is freed under a caller that is working on it. */
static void tidy_soon(void)
{
    if (!alarm_is_set(&tidy_alarm))
        alarm_set(&tidy_alarm, TIDY_DELAY_MS, tidy);
}

bool retention_free_disk(void)
{
    if (!some_hold_disk(OTHER)) {
        drop_delivered_segments();
        if (!is_over_total() || !some_hold_disk(SESSION))
            return !is_over_total();
    }
    tidy_soon();
    return true;
}

void retention_relieve_disk(void)
{
    tasks_give_up_absent_uploads();
    disk_is_full = true;
    tidy_soon();
    LIST_EACH (struct job, job, &registry, node)
        while (journal_give_way(&job->journal, 0))
            continue;
}

/* ---- Retiring ---- */

static void add_to_over(struct job *job)
{
    struct list *before = over.prev;
    while (before != &over && CONTAINER_OF(before, struct job, in_over)->ended_us > job->ended_us)
        before = before->prev;
    list_prepend(before, &job->in_over);
}

void retention_retire(struct job *job)
{
    if (job->removal_wanted) {
        registry_discard(job);
        return;
    }
    if (!list_is_linked(&job->in_over))
        add_to_over(job);
    if (!job->journal.store && !alarm_is_set(&job->expiry_alarm))
        alarm_set(&job->expiry_alarm, UNRECORDED_KEPT_MS, on_expiry);
    if (list_is_empty(&job->readers))
        journal_shrink(&job->journal); /* short jobs can end faster than idle ones are trimmed */
    if (!job->consumer)
        tidy_soon();
}
