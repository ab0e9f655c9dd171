/* What a sleeping process waits for, from /proc, without stopping or tracing it. It blocks, so it
 * is for worker threads. Where Linux does not let the bridge look, the answer is just emptier. */
#ifndef BRIDGE_JOBS_PROCESS_WAIT_H
#define BRIDGE_JOBS_PROCESS_WAIT_H

#include <sys/types.h>

#include "protocol/base/buf.h"

#define FILE_NAME_SIZE 32

/* A job's stdin, stdout and stderr as /proc/PID/fd names them; "" for one that is closed. */
struct stdio_names {
    char of[3][FILE_NAME_SIZE];
};

/* Names the other end of one of the bridge's pipes or terminals. Does not block. */
void name_other_end(int fd, char name[FILE_NAME_SIZE]);

/* Writes the members `waiting` and `polls_stdin`, where they apply. */
void process_put_wait(struct buf *out, pid_t pid, const struct stdio_names *stdio);
bool process_holds_output(pid_t pid, const struct stdio_names *stdio);

#endif
