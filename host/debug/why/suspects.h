/* A job's processes as a diagnosis sees them: their tree, and what each is doing. The evidence owns
 * the suspects. */
#ifndef HOST_DEBUG_WHY_SUSPECTS_H
#define HOST_DEBUG_WHY_SUSPECTS_H

#include "host/debug/why/history.h"

#define PROCESSES_MAX 2048

struct suspect {
    gw_process process; /* its strings are the description's */
    bool polls_stdin, holds_output;
    bool is_new;       /* since the look before */
    bool was_runnable; /* at that look */
};

struct evidence {
    struct json job, before; /* its description, and an earlier one or a diagnosis, or nothing */
    uint64_t time_us;
    struct suspect *suspects; /* each is followed by its descendants */
    size_t suspect_count;
    struct job_history history;
    const gw_agent_status *agent; /* NULL for any other job */
};

/* Reads the fields that a description's processes share with a diagnosis's. */
gw_process process_from_json(struct json listed);

/* Fills in `suspects` from the evidence's two looks. */
gw_code find_suspects(struct evidence *evidence, gw_error *error);

typedef bool test_fn(const struct suspect *suspect);
test_fn is_alive, is_stopped, is_busy, is_new, reads_stdin, polls_stdin, writes_output,
    holds_output;
bool is_in_state(const struct suspect *suspect, const char *letters);

/* Each gives NULL if there is none. */

/* Of those that pass, the one that used the most CPU, and then the deepest. */
const struct suspect *pick_suspect(const struct evidence *evidence, test_fn *test);
/* The job's own program, until it has exited. */
const struct suspect *program_of(const struct evidence *evidence);
/* Where the work is most likely to be, among the processes no older than `max_age_ms`. */
const struct suspect *innermost(const struct evidence *evidence, uint64_t max_age_ms);

/* Such as "is sleeping". */
const char *activity_of(const struct suspect *suspect);

#endif
