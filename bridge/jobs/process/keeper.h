/* The keeper: this binary, executed again for each run of a job, to own its process tree. It is a
 * subreaper, so no descendant can leave it, and it is off the data path.
 *
 * It starts with the job's stdio on 0 to 2, a packet socket to the bridge on 3, and the spawn
 * request as JSON in a file on 4. When the socket closes, it stops the tree. */
#ifndef BRIDGE_JOBS_PROCESS_KEEPER_H
#define BRIDGE_JOBS_PROCESS_KEEPER_H

#include "protocol/base/base.h"

#define KEEPER_NAME "gangway-keeper"

enum { KEEPER_CONTROL_FD = 3, KEEPER_SPEC_FD = 4 };

enum keeper_message_kind {
    /* To the keeper. */
    KEEPER_SIGNAL, /* value: the signal */
    KEEPER_STOP,   /* value: the grace in milliseconds */
    /* From it. */
    KEEPER_STARTED,     /* value: the pid */
    KEEPER_NOT_STARTED, /* value: an errno value; detail: the launch_step */
    KEEPER_EXITED,      /* value: the wait status; detail: the oom_evidence */
    KEEPER_DONE,        /* value: true if some descendant could not be killed */
};

struct keeper_message {
    enum keeper_message_kind kind;
    int detail;
    int64_t value;
};

/* `open_files_limit` is the job's soft limit, in decimal. */
_Noreturn void keeper_main(const char *open_files_limit);

#endif
