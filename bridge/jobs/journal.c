#include "bridge/jobs/journal.h"

#include <errno.h>
#include <sys/uio.h>

#include "bridge/bridge.h"
#include "bridge/jobs/registry.h"

#define MEMORY_FLOOR (64 * KIB) /* what every journal may hold, whatever the budget */
#define DISK_WINDOW  MIB        /* enough to keep a disk busy */
#define DISK_FLOOR   (4 * MIB)  /* what every journal may store, whatever the total */
#define RESERVE      (256 * KIB)
#define RECENT       (32 * KIB) /* between landmarks */
#define TRIM_MS      SECOND_MS

void journal_init(struct journal *journal, void (*changed)(struct journal *journal))
{
    *journal = (struct journal){.pinned = NO_OFFSET, .exit_offset = NO_OFFSET, .changed = changed};
}

static void keep_trimming(struct journal *journal);

static void on_store_changed(void *user)
{
    struct journal *journal = user;
    if (journal->store->error)
        journal->shown = journal_end(journal);
    keep_trimming(journal);
    journal->changed(journal);
}

bool journal_record_in(struct journal *journal, const char *dir)
{
    journal->store = store_new(dir, &journal->memory, on_store_changed, journal);
    return journal->store != NULL;
}

void journal_free(struct journal *journal)
{
    if (journal->store)
        store_destroy(journal->store);
    alarm_cancel(&journal->trim);
    budget_settle(&bridge.budget, &journal->share, 0);
    ring_free(&journal->memory);
}

uint64_t journal_oldest(const struct journal *journal)
{
    return journal->store ? store_oldest(journal->store) : journal->memory.start;
}

/* A journal that was recovered from disk has no landmarks, but is closed. */
uint64_t journal_recent(const struct journal *journal)
{
    bool is_unmapped = journal_is_closed(journal) &&
                       excess(journal->exit_offset, journal->landmarks[1]) > MIB + RECENT;
    return is_unmapped ? journal->exit_offset : journal->landmarks[0];
}

/* Readers see only what is on disk, so their offsets stay good if the bridge is killed. But while
 * the disk fails they see everything, and so learn why the job has stalled, and how it ended. */
uint64_t journal_visible(const struct journal *journal)
{
    const struct store *store = journal->store;
    return store && !store->error ? max_u64(store->written, journal->shown) : journal_end(journal);
}

/* ---- Memory ---- */

static uint64_t droppable(const struct journal *journal)
{
    return min_u64(journal->acknowledged, journal->pinned);
}

/* What exists only in memory, and is still needed. */
static size_t backlog(const struct journal *journal)
{
    return journal_end(journal) - (journal->store ? journal->store->written : droppable(journal));
}

static size_t allowance(const struct journal *journal)
{
    return MEMORY_FLOOR + journal->share;
}

/* Records stay until their space is needed, for the sake of observers. */
static void evict_down_to(struct journal *journal, size_t size)
{
    struct ring *memory = &journal->memory;
    uint64_t limit = journal_end(journal) - backlog(journal);
    if (journal->store) {
        ring_drop(memory, min_u64(limit, excess(memory->end, size)));
        return;
    }
    uint8_t header[RECORD_HEADER_LEN];
    struct record record;
    while (ring_len(memory) > size && ring_get(memory, memory->start, header, sizeof header) &&
           record_decode(header, &record) && memory->start + record_size(&record) <= limit)
        ring_drop(memory, memory->start + record_size(&record));
}

/* The window doubles while it is the bottleneck, up to what the disk or the consumer can use. */
static size_t memory_room(struct journal *journal)
{
    size_t useful = journal->store ? DISK_WINDOW : min_u64(journal->consumer_window, WINDOW_MAX);
    if (backlog(journal) >= allowance(journal) / 2 && useful > allowance(journal))
        budget_settle(&bridge.budget, &journal->share,
                      min_u64(2 * allowance(journal), useful) - MEMORY_FLOOR);
    return excess(allowance(journal), backlog(journal));
}

void journal_shrink(struct journal *journal)
{
    size_t needed = min_u64(excess(backlog(journal), MEMORY_FLOOR), journal->share);
    budget_settle(&bridge.budget, &journal->share, needed);
    evict_down_to(journal, journal->store ? 0 : MEMORY_FLOOR);
    ring_shrink(&journal->memory);
    if (journal->store)
        store_trim(journal->store);
}

static void trim(struct alarm *alarm)
{
    struct journal *journal = CONTAINER_OF(alarm, struct journal, trim);
    if (!journal->was_active || journal->peak_backlog < allowance(journal) / 4)
        journal_shrink(journal);
    if (journal->was_active)
        alarm_set(alarm, TRIM_MS, trim);
    journal->was_active = false;
    journal->peak_backlog = 0;
    journal->changed(journal);
}

static void keep_trimming(struct journal *journal)
{
    journal->was_active = true;
    journal->peak_backlog = max_u64(journal->peak_backlog, backlog(journal));
    if (!alarm_is_set(&journal->trim))
        alarm_set(&journal->trim, TRIM_MS, trim);
}

/* ---- Disk ---- */

static uint64_t kept_size(const struct journal *journal)
{
    return journal_end(journal) - journal_oldest(journal);
}

/* Jobs that are over go before any part of one that is not. */
static bool is_within_total(const struct journal *journal)
{
    return store_total_size() < bridge.total_quota || registry_free_disk() ||
           kept_size(journal) < DISK_FLOOR;
}

static bool is_within_quotas(struct journal *journal, uint64_t beyond)
{
    while (kept_size(journal) >= bridge.job_quota + beyond ||
           (!beyond && !is_within_total(journal)))
        if (!store_drop_before(journal->store, droppable(journal)))
            return false;
    return true;
}

/* ---- Room ---- */

size_t journal_room(struct journal *journal)
{
    if (journal->store && !is_within_quotas(journal, 0) && !journal->may_pass_quota) {
        if (kept_size(journal) < bridge.job_quota)
            keep_trimming(journal); /* nothing tells us when other jobs free some of the total */
        return 0;
    }
    return excess(memory_room(journal), RECORD_HEADER_LEN);
}

const char *journal_blockage(struct journal *journal)
{
    if (journal_is_closed(journal) || journal_room(journal) > 0)
        return NULL;
    if (!journal->store)
        return "unread";
    if (journal->store->error)
        return "disk";
    return is_within_quotas(journal, 0) || journal->may_pass_quota ? NULL : "quota";
}

bool journal_has_reserve(struct journal *journal)
{
    if (journal->store && !is_within_quotas(journal, RESERVE))
        return false;
    bool is_draining = journal->store && !journal->store->error;
    return backlog(journal) < allowance(journal) + (is_draining ? INPUT_LINE_MAX : RESERVE);
}

/* ---- Appending ---- */

static bool reserve(struct journal *journal, size_t len, struct span payload[2])
{
    size_t size = RECORD_HEADER_LEN + len;
    /* A read asks for all the room and may use none, which must not cost the only history. */
    evict_down_to(journal,
                  max_u64(excess(allowance(journal), size), journal->store ? 0 : MEMORY_FLOOR));
    if (journal_is_closed(journal) || len > RECORD_PAYLOAD_MAX ||
        !ring_reserve(&journal->memory, size))
        return false;
    ring_spans(&journal->memory, journal_end(journal) + RECORD_HEADER_LEN, len, payload);
    return true;
}

/* The payload is already in place. */
static void commit(struct journal *journal, enum record_type type, size_t len)
{
    struct ring *memory = &journal->memory;
    struct record record = {.type = type,
                            .checked = journal->store != NULL,
                            .len = (uint32_t)len,
                            .time_us = wall_clock_us()};
    struct span payload[2];
    uint8_t header[RECORD_HEADER_LEN];
    ring_spans(memory, memory->end + sizeof header, len, payload);
    record_encode(&record, payload, header);
    ring_put(memory, memory->end, header, sizeof header);
    if (type == RECORD_EXITED)
        journal->exit_offset = memory->end;
    if (memory->end - journal->landmarks[1] >= RECENT) {
        journal->landmarks[0] = journal->landmarks[1];
        journal->landmarks[1] = memory->end;
    }
    memory->end += record_size(&record);

    keep_trimming(journal);
    if (journal->store && journal->store->error)
        journal->shown = memory->end;
    if (journal->store)
        store_flush(journal->store);
}

bool journal_append(struct journal *journal, enum record_type type, const void *data, size_t len)
{
    struct span payload[2];
    if (!reserve(journal, len, payload))
        return false;
    ring_put(&journal->memory, journal_end(journal) + RECORD_HEADER_LEN, data, len);
    commit(journal, type, len);
    return true;
}

ssize_t journal_append_from(struct journal *journal, enum record_type type, int fd, size_t len)
{
    struct span payload[2];
    if (!reserve(journal, len, payload)) {
        keep_trimming(journal); /* which brings another try */
        errno = ENOMEM;
        return -1;
    }
    struct iovec pieces[] = {{payload[0].data, payload[0].len}, {payload[1].data, payload[1].len}};
    ssize_t got = readv(fd, pieces, COUNT_OF(pieces));
    if (got > 0)
        commit(journal, type, (size_t)got);
    return got;
}

/* The exit record is never dropped, so every reader gets it. */
void journal_acknowledge(struct journal *journal, uint64_t offset, uint64_t window)
{
    journal->acknowledged = max_u64(journal->acknowledged, min_u64(offset, journal->exit_offset));
    journal->consumer_window = window;
    keep_trimming(journal);
}
