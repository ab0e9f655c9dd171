#include "bridge/jobs/journal/durable.h"

#include "bridge/jobs/journal/repair.h"
#include "bridge/os/system.h"

static size_t capacity_of(const struct iovec *pieces, size_t count)
{
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++)
        capacity += pieces[i].iov_len;
    return capacity;
}

static bool commit_batch(struct journal *journal, struct iovec *pieces, size_t count)
{
    struct spool *spool = journal->spool;
    struct spool_marks *marks = spool->marks;
    if (capacity_of(pieces, count) < spool->held || !spool_peek(spool, pieces, count))
        return fail_with(EIO);
    journal_commit(journal, (enum record_type)marks->type, spool->held);
    marks->len = spool->held;
    marks->end = journal_end(journal);
    return true;
}

static bool log_gap(struct journal *journal)
{
    return journal_append(journal, RECORD_DAMAGED, "", 0);
}

ssize_t journal_splice(struct journal *journal, int fd, enum record_type type, size_t room)
{
    struct iovec pieces[OUTPUT_PIECES_MAX];
    size_t count = journal_lay_out(journal, room, pieces);
    if (count == 0) {
        errno = ENOMEM;
        return -1;
    }
    struct spool *spool = journal->spool;
    ssize_t len = spool_take(spool, fd, capacity_of(pieces, count), type, journal_end(journal));
    if (len > 0 && !commit_batch(journal, pieces, count))
        log_gap(journal);
    return len;
}

void journal_set_at_risk(struct journal *journal, bool is_at_risk)
{
    if (journal->spool)
        journal->spool->marks->at_risk = is_at_risk ? journal_end(journal) : 0;
}

/* While the disk fails, memory takes the batch, as it does for any journal. */
bool journal_settle(struct journal *journal)
{
    struct spool *spool = journal->spool;
    if (!spool)
        return false;
    const struct store *store = journal->store;
    spool_forget(spool, store->written);
    bool is_written = store->written >= spool->marks->end;
    if (spool->held == 0 || (!is_written && !store->error))
        return false;
    if (!is_written)
        spool_save(spool, &journal->memory, spool->marks->start);
    spool_drop_batch(spool);
    return spool->held == 0;
}

/* ---- After a crash ---- */

static bool is_output(uint64_t type)
{
    return type == RECORD_STDOUT || type == RECORD_STDERR;
}

static bool journal_batch_again(struct journal *journal)
{
    struct iovec pieces[OUTPUT_PIECES_MAX];
    size_t room = journal->spool->held + OUTPUT_PIECES_MAX * RECORD_HEADER_LEN;
    size_t count = journal_lay_out(journal, room, pieces);
    return count > 0 && is_output(journal->spool->marks->type) &&
           commit_batch(journal, pieces, count);
}

static bool replay(struct journal *journal, uint64_t end, struct buf *result)
{
    const struct spool *spool = journal->spool;
    const struct spool_marks *marks = spool->marks;
    bool has_batch = spool->held > 0 && spool->held == marks->len && marks->end > marks->start &&
                     marks->end <= end;
    struct buf bytes = {0};
    struct record record;
    bool ok = true;
    for (uint64_t at; ok && (at = journal_end(journal)) < end && !journal_is_closed(journal);) {
        uint64_t next = has_batch && at < marks->start ? marks->start : end;
        if (spool_load(spool, at, &bytes, &record)) {
            ok = journal_append_whole(journal, &record, bytes.data);
            if (record.type == RECORD_EXITED)
                ok = ok && buf_add(result, bytes.data + RECORD_HEADER_LEN, record.len);
        } else if (has_batch && at == marks->start) {
            ok = journal_batch_again(journal);
        } else {
            ok = next - at <= REPAIR_MAX && journal_skip_to(journal, next);
        }
    }
    buf_free(&bytes);
    return ok;
}

/* What came after the last savepoint was seen by nobody, and may take another offset. */
static bool catch_up(struct journal *journal, uint64_t end)
{
    struct spool_marks *marks = journal->spool->marks;
    if (journal_is_closed(journal))
        return true;
    if (marks->at_risk >= end && !log_gap(journal))
        return false;
    if (journal->spool->held == 0 || (marks->end > 0 && marks->end <= end))
        return true;
    marks->end = 0;
    marks->start = journal_end(journal);
    return journal_batch_again(journal);
}

/* A batch that the disk has only a part of is written again from its start. */
static bool survey(const char *dir, const struct spool_marks *marks, uint64_t end,
                   struct remains *remains)
{
    struct fault fault;
    if (!remains_survey(dir, (struct json){0}, end, remains, &fault))
        return false;
    if (remains->end <= marks->start || remains->end >= marks->end)
        return true;
    remains_free(remains);
    return remains_survey(dir, (struct json){0}, marks->start, remains, &fault);
}

/* On a full disk, what was delivered may be neither there nor in the spool. */
static bool skip_what_was_given_up(struct journal *journal)
{
    struct buf bytes = {0};
    struct record record;
    bool goes_on = journal_end(journal) >= journal->acknowledged || journal_is_closed(journal) ||
                   spool_load(journal->spool, journal_end(journal), &bytes, &record);
    buf_free(&bytes);
    if (goes_on)
        return true;
    journal->memory.start = journal->memory.end = journal->acknowledged;
    return store_start_over(journal->store, journal->acknowledged);
}

bool journal_resume(struct journal *journal, const char *dir, struct spool *spool, uint64_t end,
                    struct buf *result)
{
    struct remains remains = {0};
    journal->spool = spool;
    bool ok = survey(dir, spool->marks, end, &remains) && remains_adopt(journal, dir, &remains);
    if (ok)
        journal->store->is_paused = true;
    ok = ok && buf_add(result, remains.result.data, remains.result.len) &&
         skip_what_was_given_up(journal) && replay(journal, end, result) && catch_up(journal, end);
    remains_free(&remains);
    return ok;
}
