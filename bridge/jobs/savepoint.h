/* What makes a job durable. Its state is saved, all at once, in a file in memory that its keeper
 * holds. A savepoint is taken before the loop goes on, and before stdin is delivered, so nobody has
 * seen what came after the last one: the next bridge goes back to it. The job owns all this. */
#ifndef BRIDGE_JOBS_SAVEPOINT_H
#define BRIDGE_JOBS_SAVEPOINT_H

#include "bridge/jobs/job.h"

/* Keepers outlive upgrades, so a change here takes a new KEEPER_VERSION. */
struct savepoint {
    uint64_t started_us, ended_us, run_began_ms, deadline_ms;
    uint64_t phase, stop_wanted, timed_out, removal_wanted, restarts, quick_failures, rows, cols;
    uint64_t journal_end, acknowledged, epoch, consumer_id;
    uint64_t stdin_is_open, accepted, from_consumer, unlogged, is_mid_line, queue_end;
    uint64_t keys_len, request_count, requests[REQUESTS_KEPT];
};

/* For a recorded job with an empty journal. If descriptors or memory are short, it is not durable.
 */
void savepoints_begin(struct job *job);
/* Lets the keeper go, which must not be live. */
void savepoints_end(struct job *job);

/* Does nothing unless the job is durable. */
void savepoint_take(struct job *job);
/* What a new keeper is to hold; NULL unless the job is durable. The job keeps the descriptors. */
const int *savepoint_held(const struct job *job, int held[HELD_COUNT]);

bool savepoint_read(int file, struct savepoint *saved);
/* Puts a new job in that state, but for its journal, pipes and phase. Takes the descriptors that it
 * needs. */
bool savepoint_restore(struct job *job, const struct savepoint *saved, int held[HELD_COUNT]);

#endif
