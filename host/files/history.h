/* Who changed what in a project. Each mark is a file in the sandbox that is written once, and lists
 * what had changed since the mark before it. An entry there has ACTION_MAKE if it is the work of
 * the mark's author, and ACTION_SETTLE if it is only noted, to be known next time. The project owns
 * its history; the caller owns a result. */
#ifndef HOST_FILES_HISTORY_H
#define HOST_FILES_HISTORY_H

#include <gangway.h>

#include "host/files/manifest.h"

#define OBJECT_ID_SIZE 65 /* git's name for a tree or a file, in hex */

/* Times are in nanoseconds, by the sandbox's clock. */
struct mark {
    gw_author by;
    uint64_t time;
};

/* The marks that have been read so far, and what they add up to. Starts zeroed. */
struct project_history {
    bool is_begun;
    uint64_t pushed_at;
    struct buf marks;
    /* The directory at the last mark. Entries with ACTION_NONE are as the host pushed them. */
    struct manifest seen;
    struct manifest work;          /* what was pushed, with the agent's marked changes */
    char snapshot[OBJECT_ID_SIZE]; /* git's copy of `work`; empty before the agent's first mark */
};

void project_history_free(struct project_history *history);

static inline size_t history_count(const struct project_history *history)
{
    return history->marks.len / sizeof(struct mark);
}

static inline const struct mark *history_at(const struct project_history *history, size_t index)
{
    return (const struct mark *)(const void *)history->marks.data + index;
}

/* The agent's work as it stands now. Starts zeroed. */
struct result {
    struct manifest unmarked; /* the changes since the last mark */
    struct manifest tree;     /* what was pushed, with all the agent's changes */
};

gw_code result_find(gw_project *project, struct result *result, gw_error *error);
void result_free(struct result *result);
/* False if another has since changed or removed that entry of the result's tree. */
bool result_is_in_place(const gw_project *project, const struct result *result,
                        const struct entry *entry);

#endif
