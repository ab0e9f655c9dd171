/* All the jobs. The registry owns them. */
#ifndef BRIDGE_JOBS_REGISTRY_H
#define BRIDGE_JOBS_REGISTRY_H

#include "bridge/jobs/job.h"

/* Oldest first, through job.node. */
extern struct list registry;

struct job *registry_find(const char *id);
/* The job that args["job"] names. If there is none it has replied, and returns NULL. */
struct job *requested_job(const struct rpc *rpc, struct json args);

/* Whether another job may start now. */
bool registry_admits(struct fault *fault);
void registry_add(struct job *job);
/* Frees a job of which no process is left, whether or not it was added. */
void registry_discard(struct job *job);

size_t registry_live_count(void);
/* These three pass over the jobs that are being handed over. */
void registry_stop_all(void);
/* Every job is over, and on disk as far as it can be. */
bool registry_is_settled(void);
/* Then no keeper need wait for the next bridge. */
void registry_release_all(void);

#endif
