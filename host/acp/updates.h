/* A session's events, as the updates that an editor shows. Past events give the same as live ones.
 * There is no I/O here. A `struct updates` borrows its first three members, and owns the rest. */
#ifndef HOST_ACP_UPDATES_H
#define HOST_ACP_UPDATES_H

#include "host/acp/editor.h"
#include "host/acp/paths.h"
#include "host/acp/steps.h"

struct updates {
    struct editor *editor;
    const char *session;
    struct path_map outward;
    bool is_muted; /* keep count, but send nothing */

    /* The last text, if no other update has come since. */
    const char *chunk_type;
    struct buf message_id;
    struct buf unsent; /* its end, while that may be half of a path */
    char last_sent;

    struct agent_steps plan;
    double cost_usd;
};

/* Forgets the conversation so far. */
void updates_clear(struct updates *updates);

/* Sends what the event amounts to, which may be nothing. It asks for no approval, and does not say
 * how a turn ended. */
void update_with(struct updates *updates, const gw_event *event);
/* Words of our own, set apart in the agent's answer: not every editor shows anything else. */
void update_with_notice(struct updates *updates, const char *text);
void update_commands(struct updates *updates);

#define OPTION_ALLOW "allow"

void ask_permission(struct updates *updates, const char *id, const gw_event *request);

#endif
