/* The operations that describe jobs. This module owns a query while a worker thread has it. */
#ifndef BRIDGE_JOBS_QUERIES_H
#define BRIDGE_JOBS_QUERIES_H

#include "bridge/clients/rpc.h"

void get_job(const struct rpc *rpc, struct json args);
void list_jobs(const struct rpc *rpc, struct json args);

#endif
