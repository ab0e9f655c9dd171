/* A job's processes as JSON. It reads /proc and blocks, so it is for worker threads. */
#ifndef BRIDGE_JOBS_PROCESS_LISTING_H
#define BRIDGE_JOBS_PROCESS_LISTING_H

#include "bridge/jobs/process/table.h"
#include "bridge/jobs/process/wait.h"

/* Writes the table as a JSON array, with each one's command line and what it is waiting for. Once
 * the job's `program` is no longer among them, it also says which hold the job's output open. */
void listing_put(struct buf *out, const char *key, const struct process_table *table, pid_t program,
                 const struct stdio_names *stdio);

#endif
