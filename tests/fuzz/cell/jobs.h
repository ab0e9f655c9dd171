/* A look into the bridge's jobs, for bridge_fuzz.c. The caller owns the buffers. */
#ifndef TESTS_FUZZ_CELL_JOBS_H
#define TESTS_FUZZ_CELL_JOBS_H

#include "protocol/base/buf.h"

/* A line for each job: its id, a space, and all about it that a client could change. */
void jobs_put_state(struct buf *out);

#endif
