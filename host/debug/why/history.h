/* A job's recent past, as the end of its journal tells it. A history owns its members. */
#ifndef HOST_DEBUG_WHY_HISTORY_H
#define HOST_DEBUG_WHY_HISTORY_H

#include <gangway.h>

#include "protocol/base/json.h"

#define MOMENTS_MAX 12

struct recent_event {
    uint64_t time_us;
    const char *type;
    struct buf text;
    bool is_open; /* the next text of its type continues it */
};

struct job_history {
    uint64_t started_us; /* of the job, which tells it from another of the same id */
    gw_masker *masker;
    gw_decoder *decoder; /* its position is how far the journal has been read */
    struct recent_event moments[MOMENTS_MAX]; /* the newest is last */
    size_t moment_count;
    bool is_whole;          /* nothing before it was left out */
    bool has_exit;          /* its exit record was among them */
    uint64_t output_us;     /* when it last printed, or 0 */
    uint64_t signals_sent;  /* by clients: bit N - 1 for signal N */
    bool stopped_by_bridge; /* as that shut down */
    bool was_unattended;    /* and so was stopped */

    /* Of an agent. */
    bool has_turn_start; /* and all that came after it */
    struct {
        uint64_t since_us; /* 0 unless the last news of the model was a retry */
        uint64_t next_us;  /* when the next attempt was due */
        int status;
        struct buf text;
    } retry;
    struct {
        gw_outcome outcome; /* or 0 */
        uint64_t time_us;
        struct buf error;
    } turn_end;
    struct buf rewind; /* what an undo or a fork has done since the last turn began */
};

/* Reads the end of a job's journal, or goes on from where a history that is not zeroed had got to.
 * Free it whatever happens, which zeroes it. */
gw_code history_read(struct job_history *history, gw_client *client, const char *id,
                     struct json job, const char *const *secrets, gw_error *error);
void history_free(struct job_history *history);

/* Appends a tool's name, and what the call is about. */
void add_call(struct buf *line, const gw_event *call);

#endif
