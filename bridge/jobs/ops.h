/* The bridge's operations on jobs; docs/protocol.md describes them. */
#ifndef BRIDGE_JOBS_OPS_H
#define BRIDGE_JOBS_OPS_H

#include "bridge/clients/request.h"

struct job;

extern const struct op job_ops[];

/* The job that args["job"] names. If there is none it has replied, and returns NULL. */
struct job *requested_job(const struct request *request, struct json args);

#endif
