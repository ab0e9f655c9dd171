/* The operations that describe jobs. This module owns a query while a worker thread has it. */
#ifndef BRIDGE_JOBS_QUERIES_H
#define BRIDGE_JOBS_QUERIES_H

#include "bridge/clients/request.h"

void get_job(const struct request *request, struct json args);
void list_jobs(const struct request *request, struct json args);

#endif
