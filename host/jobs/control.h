/* The calls on jobs by their id, for a caller who cannot wait for them in one go. Callers own each
 * struct: zero it, and end it whatever happens, which zeroes it again. */
#ifndef HOST_JOBS_CONTROL_H
#define HOST_JOBS_CONTROL_H

#include "host/link/client.h"

struct job_send {
    struct call call; /* wait for this */
    struct stream stream;
    struct buf data; /* for the stream */
};

/* As gw_job_send(). It copies `data`. */
gw_code job_send_start(struct job_send *send, gw_client *client, const char *id, const char *key,
                       const void *data, size_t len, gw_error *error);
void job_send_end(struct job_send *send);

struct job_search {
    struct job_list *found; /* NULL unless it is under way */
    struct call call;
};

/* As gw_jobs() for all jobs. After GW_AGAIN or a cancel, call it again to go on. */
gw_code job_search_run(struct job_search *search, gw_client *client, uint64_t deadline,
                       gw_job_list **list, gw_error *error);
void job_search_end(struct job_search *search);

/* As gw_spawn(), with `more` members in the request unless it is NULL. */
gw_code job_spawn_with(gw_view *view, const gw_job_options *options, const struct buf *more,
                       gw_job **job, gw_error *error);

/* As gw_job_remove(), but nobody waits for it. */
void job_forget(gw_client *client, const char *id);

#endif
