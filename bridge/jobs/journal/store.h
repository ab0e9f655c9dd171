/* A recorded journal on disk: a folder of segment files, and job.json beside them. All writing is
 * done on worker threads, one task at a time, so the loop never waits for the disk.
 * The journal owns its store, and ends it with store_destroy(). */
#ifndef BRIDGE_JOBS_JOURNAL_STORE_H
#define BRIDGE_JOBS_JOURNAL_STORE_H

#include <limits.h>
#include <sys/types.h>
#include <uv.h>

#include "bridge/os/alarm.h"
#include "protocol/base/buf.h"
#include "protocol/base/ring.h"

#define STORE_SUMMARY_NAME   "job.json"
#define STORE_SEGMENT_SUFFIX ".journal"
#define STORE_FLOOR          (4 * MIB) /* what every journal may store, whatever the total */

struct store {
    uint64_t written;   /* the journal is on disk up to here */
    int error;          /* why the last write failed, or 0; it is tried again every second */
    unsigned failures;  /* in a row */
    uint64_t inherited; /* up to here it was an earlier bridge's, and may have been damaged since */
    bool is_paused;     /* flushing does nothing */

    /* private */
    char *dir;
    struct buf bases; /* of the segments, as uint64_t, in order */
    size_t dropped;   /* how many of those are no longer wanted, and wait to be removed */
    struct ring *source;
    struct buf summary; /* the next job.json, if one is due */
    void (*changed)(void *user);
    void *user;
    struct alarm retry;
    bool is_busy, is_doomed;
    struct store_task {
        uv_work_t work;
        struct span records[2]; /* in the source's memory, which is on loan meanwhile */
        void *loan;
        struct buf summary, removals;
        uint64_t base;
        int error;
    } task;
};

/* `source` holds the journal's newest records; all from `written` on must stay there. The folder
 * is made by the first write. NULL if memory is short. */
struct store *store_new(const char *dir, struct ring *source, void (*changed)(void *user),
                        void *user);
/* For recovery, in order: a segment that is already on disk, and where it ends. */
bool store_adopt_segment(struct store *store, uint64_t base, uint64_t end);
/* Removes the folder, and frees the store once that is done. */
void store_destroy(struct store *store);

/* For recovery: frees a store that has been paused all along, and leaves the folder. */
void store_abandon(struct store *store);

/* There is more in the source. */
void store_flush(struct store *store);
/* Writes job.json after the records that are in the source now. Takes the buffer's content. */
void store_summarize(struct store *store, struct buf *summary);
/* Nothing is left to write, or the disk will not take it. */
bool store_is_settled(const struct store *store);

uint64_t store_oldest(const struct store *store);
/* Drops the oldest segment, if it is not the only one and ends by `limit`. */
bool store_drop_before(struct store *store, uint64_t limit);
/* Drops every segment of a settled store, and goes on from `offset`. False if memory is short. */
bool store_start_over(struct store *store, uint64_t offset);

struct segment {
    char path[PATH_MAX];
    uint64_t base, end;
};

/* Finds the segment that holds a written offset. False if it is not kept. */
bool store_locate(const struct store *store, uint64_t offset, struct segment *segment);
bool store_segment_path(char path[PATH_MAX], const char *dir, uint64_t base);

/* A segment ends with the first write that takes it past this. */
uint64_t store_segment_size(void);
/* Of every store together. */
uint64_t store_total_size(void);

#endif
