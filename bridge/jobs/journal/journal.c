#include "bridge/jobs/journal/journal.h"

#include <stdlib.h>
#include <string.h>

#include "bridge/jobs/journal/repair.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/wire/mux.h"

#define MEMORY_FLOOR (64 * KIB) /* what every journal may hold, whatever the budget */
#define DISK_WINDOW  (2 * MIB)  /* enough to keep a disk busy */
#define CACHE_MAX    (2 * MIB)  /* kept beyond that, to spare the consumer the way by the disk */
#define RESERVE      (256 * KIB)
#define RECENT       (32 * KIB) /* between landmarks */
#define TRIM_MS      SECOND_MS
#define PATIENCE     20 /* failed writes in a row, before a job that is read leaves the disk behind */

/* A consumer acknowledges only whole records, so a large read makes several. */
#define OUTPUT_RECORD_SIZE (FRAME_MAX - STREAM_HEADER_LEN)
#define OUTPUT_PAYLOAD_MAX (OUTPUT_RECORD_SIZE - RECORD_HEADER_LEN)

void journal_init(struct journal *journal, const struct journal_ops *ops)
{
    *journal = (struct journal){.pinned = NO_OFFSET, .exit_offset = NO_OFFSET, .ops = ops};
}

static void keep_trimming(struct journal *journal);

static void on_store_changed(void *user)
{
    struct journal *journal = user;
    if (journal->store->error)
        journal->shown = journal_end(journal);
    if (journal->store->error == ENOSPC || journal->store->error == EDQUOT)
        journal->ops->disk_is_full();
    keep_trimming(journal);
    journal->ops->changed(journal);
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
    spool_free(journal->spool);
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

/* What exists only in memory, and is still needed. */
static size_t backlog(const struct journal *journal)
{
    return journal_end(journal) -
           (journal->store ? journal->store->written : journal->acknowledged);
}

/* That, and as much as the consumer could take now of what it would have to get from the disk. */
static size_t in_use(const struct journal *journal)
{
    size_t unread = journal->store ? excess(journal->store->written, journal->acknowledged) : 0;
    return backlog(journal) + min_u64(unread, journal->consumer_window);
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
    size_t useful = journal->store ? DISK_WINDOW + min_u64(journal->consumer_window, CACHE_MAX)
                                   : min_u64(journal->consumer_window, WINDOW_MAX);
    if (in_use(journal) >= allowance(journal) / 2 && useful > allowance(journal))
        budget_settle(&bridge.budget, &journal->share,
                      min_u64(2 * allowance(journal), useful) - MEMORY_FLOOR);
    size_t window = journal->store ? min_u64(DISK_WINDOW, store_segment_size()) : SIZE_MAX;
    return excess(min_u64(allowance(journal), window), backlog(journal));
}

void journal_shrink(struct journal *journal)
{
    size_t needed = min_u64(excess(backlog(journal), MEMORY_FLOOR), journal->share);
    budget_settle(&bridge.budget, &journal->share, needed);
    evict_down_to(journal, journal->store ? 0 : MEMORY_FLOOR);
    ring_shrink(&journal->memory);
    if (journal->spool)
        spool_shrink(journal->spool);
}

static uint64_t kept_size(const struct journal *journal)
{
    return journal_end(journal) - journal_oldest(journal);
}

/* A job's last output may pass its quota, and no later output comes to push it back. */
static void drop_past_quota(struct journal *journal)
{
    while (journal->store && journal_is_closed(journal) && kept_size(journal) >= bridge.job_quota &&
           store_drop_before(journal->store, min_u64(journal->acknowledged, journal->pinned)))
        continue;
}

static void trim(struct alarm *alarm)
{
    struct journal *journal = CONTAINER_OF(alarm, struct journal, trim);
    drop_past_quota(journal);
    if (!journal->was_active || journal->peak_use < allowance(journal) / 4)
        journal_shrink(journal);
    if (journal->was_active)
        alarm_set(alarm, TRIM_MS, trim);
    journal->was_active = false;
    journal->peak_use = 0;
    journal->ops->changed(journal);
}

static void keep_trimming(struct journal *journal)
{
    journal->was_active = true;
    journal->peak_use = max_u64(journal->peak_use, in_use(journal));
    if (!alarm_is_set(&journal->trim))
        alarm_set(&journal->trim, TRIM_MS, trim);
}

/* ---- Disk ---- */

bool journal_give_way(struct journal *journal, uint64_t floor)
{
    return journal->store && kept_size(journal) > floor &&
           store_drop_before(journal->store, min_u64(journal->acknowledged, journal->pinned));
}

static bool is_within_total(const struct journal *journal)
{
    return store_total_size() < bridge.total_quota || journal->ops->free_disk() ||
           kept_size(journal) < STORE_FLOOR;
}

/* A pin must give way here: the consumer may need more output before it can move it. And one large
 * input can fill a quota with one segment, which cannot go until another has begun. So a journal
 * that has all been delivered always has room. */
static bool is_within_quotas(struct journal *journal, uint64_t beyond)
{
    uint64_t limit = journal->drops_unread ? journal_end(journal) : journal->acknowledged;
    while (kept_size(journal) >= bridge.job_quota + beyond ||
           (!beyond && !is_within_total(journal)))
        if (!store_drop_before(journal->store, limit))
            return limit == journal_end(journal);
    return true;
}

/* A disk that stays full must not hold up a job that is being read, which may be the only one that
 * can clear it. What was delivered is given up, and the journal starts over after it. */
static void outrun_disk(struct journal *journal)
{
    struct store *store = journal->store;
    journal->has_lost_patience |= store->failures >= PATIENCE;
    if (store->error && journal->has_lost_patience && store_is_settled(store) &&
        !journal_is_closed(journal) && journal->acknowledged > store->written &&
        memory_room(journal) <= RECORD_HEADER_LEN)
        (void)store_start_over(store, journal->acknowledged);
}

/* ---- Room ---- */

size_t journal_room(struct journal *journal)
{
    if (journal->store)
        outrun_disk(journal);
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
    if (journal->store)
        outrun_disk(journal);
    if (journal->store && !is_within_quotas(journal, RESERVE))
        return false;
    bool is_draining = journal->store && !journal->store->error;
    return backlog(journal) < allowance(journal) + (is_draining ? INPUT_LINE_MAX : RESERVE);
}

/* ---- Appending ---- */

static bool reserve(struct journal *journal, size_t size)
{
    /* A read asks for all the room and may use none, which must not cost the only history. */
    evict_down_to(journal,
                  max_u64(excess(allowance(journal), size), journal->store ? 0 : MEMORY_FLOOR));
    return !journal_is_closed(journal) && ring_reserve(&journal->memory, size);
}

/* The whole record is already in place. */
static void advance(struct journal *journal, const struct record *record)
{
    struct ring *memory = &journal->memory;
    if (record->type == RECORD_EXITED)
        journal->exit_offset = memory->end;
    if (memory->end - journal->landmarks[1] >= RECENT) {
        journal->landmarks[0] = journal->landmarks[1];
        journal->landmarks[1] = memory->end;
    }
    memory->end += record_size(record);
}

/* The payload is already in place. */
static void seal(struct journal *journal, enum record_type type, size_t len)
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
    advance(journal, &record);
}

static void publish(struct journal *journal)
{
    keep_trimming(journal);
    if (journal->store && journal->store->error)
        journal->shown = journal_end(journal);
    if (journal->store)
        store_flush(journal->store);
}

bool journal_append(struct journal *journal, enum record_type type, const void *data, size_t len)
{
    if (len > RECORD_PAYLOAD_MAX || !reserve(journal, RECORD_HEADER_LEN + len))
        return false;
    ring_put(&journal->memory, journal_end(journal) + RECORD_HEADER_LEN, data, len);
    uint64_t offset = journal_end(journal);
    seal(journal, type, len);
    if (journal->spool)
        spool_save(journal->spool, &journal->memory, offset);
    publish(journal);
    return true;
}

bool journal_append_whole(struct journal *journal, const struct record *record, const void *bytes)
{
    if (!reserve(journal, record_size(record)))
        return false;
    ring_put(&journal->memory, journal_end(journal), bytes, record_size(record));
    advance(journal, record);
    publish(journal);
    return true;
}

bool journal_log(struct journal *journal, enum record_type type, struct buf *payload)
{
    bool logged = !payload->failed && journal_append(journal, type, payload->data, payload->len);
    buf_free(payload);
    return logged;
}

bool journal_skip_to(struct journal *journal, uint64_t offset)
{
    for (uint64_t left; (left = excess(offset, journal_end(journal))) > 0;) {
        size_t len = damaged_payload_len(left);
        void *zeros = calloc(1, len + 1);
        bool appended = zeros && journal_append(journal, RECORD_DAMAGED, zeros, len);
        free(zeros);
        if (!appended)
            return false;
    }
    return true;
}

/* The record is written again, since a segment cannot lose its start. */
void journal_drop_output(struct journal *journal, const char *result)
{
    uint64_t offset = journal->exit_offset;
    struct ring memory = {.start = offset, .end = offset};
    if (!ring_reserve(&memory, RECORD_HEADER_LEN + strlen(result)) ||
        (journal->store && !store_start_over(journal->store, offset))) {
        ring_free(&memory);
        return;
    }
    ring_free(&journal->memory);
    journal->memory = memory;
    budget_settle(&bridge.budget, &journal->share, 0);
    ring_put(&journal->memory, offset + RECORD_HEADER_LEN, result, strlen(result));
    seal(journal, RECORD_EXITED, strlen(result));
    publish(journal);
}

size_t journal_lay_out(struct journal *journal, size_t room, struct iovec pieces[OUTPUT_PIECES_MAX])
{
    size_t size = min_u64(RECORD_HEADER_LEN + room, OUTPUT_PIECES_MAX / 2 * OUTPUT_RECORD_SIZE);
    if (!reserve(journal, size)) {
        keep_trimming(journal); /* which brings another try */
        return 0;
    }
    size_t count = 0;
    for (size_t at = RECORD_HEADER_LEN; at < size; at += OUTPUT_RECORD_SIZE) {
        struct span spans[2];
        ring_spans(&journal->memory, journal_end(journal) + at,
                   min_u64(size - at, OUTPUT_PAYLOAD_MAX), spans);
        pieces[count++] = (struct iovec){spans[0].data, spans[0].len};
        pieces[count++] = (struct iovec){spans[1].data, spans[1].len};
    }
    return count;
}

void journal_commit(struct journal *journal, enum record_type type, size_t len)
{
    for (size_t at = 0; at < len; at += OUTPUT_PAYLOAD_MAX)
        seal(journal, type, min_u64(len - at, OUTPUT_PAYLOAD_MAX));
    publish(journal);
}

/* The exit record is never dropped, so every reader gets it. */
void journal_acknowledge(struct journal *journal, uint64_t offset, uint64_t window)
{
    journal->acknowledged = max_u64(journal->acknowledged, min_u64(offset, journal->exit_offset));
    journal->consumer_window = window;
    keep_trimming(journal);
}
