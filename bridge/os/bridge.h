/* What is true of this bridge as a whole. There is one, on libuv's default loop; serve.c fills it
 * in before anything else runs. Only the loop's thread may change it. */
#ifndef BRIDGE_OS_BRIDGE_H
#define BRIDGE_OS_BRIDGE_H

#include <uv.h>

#include "protocol/wire/budget.h"
#include "protocol/wire/wire.h"

enum ending {
    SERVING,
    HANDING_OVER, /* durable jobs go on, under the bridge that asked for that */
    STOPPING,
};

struct bridge {
    uv_loop_t *loop;
    char instance[WIRE_ID_LEN + 1];
    const char *directory;           /* the working directory; it never changes */
    const char *state_dir;           /* absolute; ours alone */
    const char *program;             /* how to execute this binary again */
    struct budget budget;            /* for every window and buffer beyond its floor */
    uint64_t job_quota, total_quota; /* bytes of journal on disk */
    uint64_t open_files_limit; /* the soft limit that we were started with, and give to jobs */
    uint64_t orphan_ms;        /* how long a keeper waits for the next bridge; 0 for not at all */
    uint16_t port;
    bool owns_log; /* stderr is the log file in the state folder */
    enum ending ending;
};

extern struct bridge bridge;

#endif
