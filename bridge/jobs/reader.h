/* Sending a journal down a stream, from memory or from disk. One reader of a job may be its
 * consumer, whose progress is the journal's acknowledgement. The job owns its readers. */
#ifndef BRIDGE_JOBS_READER_H
#define BRIDGE_JOBS_READER_H

#include "bridge/jobs/job.h"

/* Each opens the stream args["stream"], and gives the offset at which it starts. A consumer
 * displaces the one before it, and takes over stdin. Call job_update() after the reply. */
bool reader_observe(struct job *job, const struct rpc *rpc, struct json args, uint64_t *start,
                    struct fault *fault);
bool reader_consume(struct job *job, const struct rpc *rpc, struct json args, uint64_t *start,
                    struct fault *fault);

/* False for NULL, and while the reader's client is away. */
bool reader_is_connected(const struct reader *reader);

/* False for NULL. */
bool reader_belongs_to(const struct reader *reader, const struct rpc *rpc);

void readers_update(struct job *job);
void readers_dismiss(struct job *job, const struct fault *why);

#endif
