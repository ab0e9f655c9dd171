/* Moving a job's stdout and stderr into its journal, as far as that has room.
 * The job embeds its output, which owns our ends of the pipes. */
#ifndef BRIDGE_JOBS_OUTPUT_H
#define BRIDGE_JOBS_OUTPUT_H

#include "bridge/os/bulk_pipe.h"
#include "bridge/os/watch.h"
#include "protocol/record.h"

struct job;

struct tap {
    struct watch watch;
    struct bulk_pipe bulk;
    struct job *job;
    enum record_type type;
    size_t owed;
    bool is_starved; /* of memory; it rests until the next update */
};

struct output {
    struct tap taps[2];
    uint64_t discarded; /* what kept children wrote after the exit record */
};

/* `which` is STDOUT_FILENO or STDERR_FILENO. Takes `fd`, and returns 0 or an errno value. */
int output_connect(struct job *job, int which, int fd);
void output_close(struct job *job);
/* Polls the pipes if and only if what they bring can be taken. */
void output_update(struct job *job);

/* All that is in the pipes now must be journalled, however long it has to wait for room. */
void output_mark_owed(struct job *job);
/* Reads what is owed, and returns true if all of it is in. */
bool output_pay(struct job *job);
/* Every writer has closed its end. */
bool output_has_ended(const struct job *job);

#endif
