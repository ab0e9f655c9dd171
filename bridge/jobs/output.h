/* Moving a job's stdout and stderr into its journal, as far as that has room.
 * The job embeds its output, which owns our ends of the pipes. */
#ifndef BRIDGE_JOBS_OUTPUT_H
#define BRIDGE_JOBS_OUTPUT_H

#include "bridge/jobs/input.h"
#include "bridge/os/bulk_pipe.h"
#include "bridge/os/poller.h"

struct tap {
    struct poller poller;
    struct bulk_pipe bulk;
    struct job_output *output;
    enum record_type type;
    size_t owed;
    bool awaits_disk; /* it is readable, and rests until the journal can take the next batch */
    bool is_starved;  /* of memory; it rests until the next update */
};

struct job_output {
    struct tap taps[2];
    uint64_t discarded; /* what kept children wrote after the exit record */

    /* private */
    const struct spec *spec;
    struct journal *journal;
    struct job_input *input;
    void (*changed)(struct job_output *output);
    const struct tap *last_read;
    bool told_of_disk;
};

/* It borrows the job's spec and journal, and its input, whose length is journalled before the
 * output that follows it. Answer `changed` with output_update(). */
void output_init(struct job_output *output, const struct spec *spec, struct journal *journal,
                 struct job_input *input, void (*changed)(struct job_output *output));

/* `which` is STDOUT_FILENO or STDERR_FILENO. Takes `fd` even if it fails. */
bool output_connect(struct job_output *output, int which, int fd);
void output_close(struct job_output *output);
/* Polls the pipes if and only if what they bring can be taken. */
void output_update(struct job_output *output);

/* All that is in the pipes now must be journalled, however long it has to wait for room. */
void output_mark_owed(struct job_output *output);
/* Reads what is owed, and returns true if all of it is in. */
bool output_pay(struct job_output *output);
/* Every writer has closed its end. */
bool output_has_ended(const struct job_output *output);

#endif
