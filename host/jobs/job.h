/* The inside of gw_job, which job.c opens, read.c reads and write.c writes to.
 * The handle owns all that it points to, except its client. */
#ifndef HOST_JOBS_JOB_H
#define HOST_JOBS_JOB_H

#include "host/link/client.h"

struct gw_job {
    gw_client *client;
    char id[JOB_ID_MAX + 1];
    bool is_observer, follows;
    bool is_spawned, is_rejoining;
    bool has_start; /* else the bridge says where reading starts */
    struct call opening;
    uint32_t journal_id;
    uint64_t epoch, consumer_id;
    gw_job_info *info;
    gw_error failure; /* for good */

    struct stream journal;
    struct ring set_aside; /* records that were taken in, and acknowledged, while a write waited */
    uint64_t next;         /* the offset of the next record to give */
    uint64_t acknowledged;
    uint64_t gap_end; /* what lies between `next` and this is no longer kept */
    uint64_t until;   /* for an observer who does not follow */
    gw_record record;
    struct buf record_bytes;
    gw_result *result;

    struct stream input;
    uint64_t input_base; /* how much was written to the streams before this one */
    bool input_is_ended;
    bool input_is_in_doubt;   /* the job may have had any part of what was last written */
    struct fault input_fault; /* why no more can be written */
};

/* As gw_spawn(). `profile` is what profile_read() gave, or NULL. */
gw_code job_spawn(gw_client *client, const gw_job_options *options, const struct buf *profile,
                  const struct buf *more, gw_job **job, gw_error *error);

/* The journal's stream was lost with the conversation, or fell behind: opens another from `next`.
 * Nothing is repeated, since reading is by offset, and the bridge skips the stdin that it has. */
gw_code job_rejoin(gw_job *job, gw_error *error);

/* Whole records are waiting that job_set_aside() would take. */
bool job_has_output(gw_job *job);
gw_code job_set_aside(gw_job *job, gw_error *error);
/* What a writer waits for: room, the end of stdin, or output to take in. */
ready_fn job_can_go_on;

#endif
