/* A recorded session's events, regrouped into steps: a prompt, or one call of the model with the
 * tools that it ran. A story starts zeroed and owns all its parts; free it after any read. */
#ifndef HOST_DEBUG_ATIF_STEPS_H
#define HOST_DEBUG_ATIF_STEPS_H

#include "host/agent/session/decoder.h"

/* The steps of the agent, or of one subagent. */
struct strand {
    struct list link; /* among its parent's subagents */
    struct list steps, subagents;
    size_t step_count;
    size_t number; /* of a subagent, from 1 through the story */
    unsigned depth;
    struct step *open; /* that the model's next words belong to, or NULL */
};

enum source { SOURCE_SYSTEM, SOURCE_USER, SOURCE_AGENT };

struct step {
    struct list link;
    enum source source;
    uint64_t time_us, turn;
    struct buf message, reasoning, model;
    struct buf extra; /* members of JSON */
    struct list calls;
    gw_usage usage;
    bool has_ended; /* so its output has been counted */
    char text_id[ID_SIZE];
};

struct tool_use {
    const char *id;   /* first, since it is the key of a search */
    struct list link; /* in its step, or among the story's strays */
    struct held_event *call, *result;
    struct strand *caller; /* NULL for a stray, which only a subagent has named */
    struct step *step;
    struct strand *subagent;
    bool is_subagents_origin; /* the subagent lies within the caller */
};

struct story {
    struct strand agent;
    struct buf session, name, version, model;
    struct buf turns; /* JSON: how each ended, without the brackets */
    gw_usage usage;   /* by the CLI's own account, subagents included */
    bool has_gaps;

    /* private */
    struct witness witness;
    gw_decoder *decoder;
    void *uses; /* for tsearch(): the latest of each id */
    struct list strays;
    size_t subagent_count;
    char latest_model[ID_SIZE]; /* that the CLI has named as its own */
    bool hears_calls, failed;
};

/* `name` is as for gw_trajectory_write(). */
gw_code story_read(struct story *story, const gw_recording *recording, const char *name,
                   gw_error *error);
void story_free(struct story *story);

#endif
