/* Notes an undo or a fork in a session's journals. The note is a job that runs no CLI, but holds
 * the state from which the next CLI starts. So it needs no credential, and takes its number as any
 * other job of the session does: once. Callers own everything. */
#ifndef HOST_HISTORY_REWIND_H
#define HOST_HISTORY_REWIND_H

#include "host/agent/decode/conversation.h"
#include "host/history/timeline.h"

struct rewind_job {
    const char *session;
    uint64_t number; /* the N of NAME.N */
    uint64_t turns;  /* that the session has had */
    const char *const *argv;
    const struct buf *members; /* of its meta, in place of those of the timeline's last job */
    const struct point *point; /* NULL to leave the conversation as `talk` has it */
    const struct conversation *talk;
};

/* Fails if the agent cannot go back to the moment's point. `advice` ends the message. */
gw_code rewind_point(const struct timeline *timeline, const struct moment *moment,
                     const char *advice, struct point *point, gw_error *error);
gw_code rewind_note(const struct timeline *timeline, const struct rewind_job *job, gw_error *error);

#endif
