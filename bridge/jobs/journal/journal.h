/* A job's journal: its newest records in a bounded window of memory and, if the job is recorded,
 * all of them on disk up to a quota. It decides what may be dropped and how much more it can take;
 * when it can take no more, the job is not read and so blocks.
 * The job embeds the journal, which owns its memory and its store. */
#ifndef BRIDGE_JOBS_JOURNAL_JOURNAL_H
#define BRIDGE_JOBS_JOURNAL_JOURNAL_H

#include <sys/uio.h>

#include "bridge/jobs/journal/spool.h"
#include "bridge/jobs/journal/store.h"
#include "protocol/wire/record.h"

#define NO_OFFSET UINT64_MAX

struct journal;

/* What a journal asks of its owner. */
struct journal_ops {
    /* The disk has made progress or failed, or it is worth asking for room again. Appending and
     * acknowledging do not call it. */
    void (*changed)(struct journal *journal);
    /* The disk's total is used up. True if other journals will make way soon. */
    bool (*free_disk)(void);
    /* The disk itself is full. */
    void (*disk_is_full)(void);
};

struct journal {
    struct ring memory;
    struct store *store; /* NULL unless it is recorded */
    struct spool *spool; /* NULL unless it is durable */
    size_t share;        /* of the bridge's budget, for `memory` beyond its floor */
    uint64_t acknowledged;
    uint64_t pinned;      /* from here on, dropped only as a last resort; NO_OFFSET for none */
    uint64_t exit_offset; /* of the exit record, or NO_OFFSET */
    bool may_pass_quota;  /* all that is still to come lies in the pipes, and should be kept */
    bool drops_unread;    /* at a quota, rather than block */

    /* private */
    uint64_t consumer_window;
    uint64_t shown;        /* readers may see up to here even if it is not on disk */
    uint64_t landmarks[2]; /* where two late records start, the older first */
    size_t peak_use;
    bool was_active, has_lost_patience;
    struct alarm trim;
    const struct journal_ops *ops;
};

void journal_init(struct journal *journal, const struct journal_ops *ops);
bool journal_record_in(struct journal *journal, const char *dir);
/* Removes it from the disk too. */
void journal_free(struct journal *journal);

static inline uint64_t journal_end(const struct journal *journal)
{
    return journal->memory.end;
}

static inline bool journal_is_closed(const struct journal *journal)
{
    return journal->exit_offset != NO_OFFSET;
}

uint64_t journal_oldest(const struct journal *journal);
/* Where a record starts from which the end is not far, for a reader who wants only the last. */
uint64_t journal_recent(const struct journal *journal);
/* How far readers may read. */
uint64_t journal_visible(const struct journal *journal);

/* How many bytes of output it can take now, after dropping what it may. */
size_t journal_room(struct journal *journal);
/* NULL, or why it has no room, if that will not pass by itself in a moment. */
const char *journal_blockage(struct journal *journal);
/* Records other than output have room of their own beyond that. */
bool journal_has_reserve(struct journal *journal);

/* Drops the oldest segment, if it was delivered, is not pinned, and over `floor` bytes are kept. */
bool journal_give_way(struct journal *journal, uint64_t floor);
/* Drops all of a closed journal but its exit record, which holds `result`. Its store must be
 * settled, and it must have no readers. */
void journal_drop_output(struct journal *journal, const char *result);

/* Gives back the memory that it does not need, as an idle journal soon does by itself. */
void journal_shrink(struct journal *journal);

/* Takes no notice of room. False if memory is short or the journal is closed. */
bool journal_append(struct journal *journal, enum record_type type, const void *data, size_t len);
/* The same for a JSON record. Frees `payload`. */
bool journal_log(struct journal *journal, enum record_type type, struct buf *payload);

/* The same for a record that was made before; `bytes` begin with its header. */
bool journal_append_whole(struct journal *journal, const struct record *record, const void *bytes);

/* Moves the end on to `offset`, with records that say that something was lost. */
bool journal_skip_to(struct journal *journal, uint64_t offset);

/* Output is read straight into place. journal_lay_out() says where up to `room` bytes of it can go,
 * and returns the number of pieces, or 0 if memory is short. Then commit what was put there. */
#define OUTPUT_PIECES_MAX 8
size_t journal_lay_out(struct journal *journal, size_t room,
                       struct iovec pieces[OUTPUT_PIECES_MAX]);
void journal_commit(struct journal *journal, enum record_type type, size_t len);

/* The consumer is done with all before `offset`, and is ready for `window` bytes after it. */
void journal_acknowledge(struct journal *journal, uint64_t offset, uint64_t window);

#endif
