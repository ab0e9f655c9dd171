/* A session's past, as its journals tell it: a list of steps, each a turn or a rewind, with a
 * moment before and after it. A moment rests on an earlier one, so together they make a tree, and
 * what is in effect is the way from the present to its root. A timeline owns all that it points to.
 */
#ifndef HOST_HISTORY_TIMELINE_H
#define HOST_HISTORY_TIMELINE_H

#include "host/agent/settings/sessions.h"
#include "host/project/states.h"

#define NO_MOMENT SIZE_MAX

struct moment {
    const char *state;   /* of the project, or NULL if there is no snapshot */
    const char *project; /* or NULL */
    const char *point;   /* of the conversation, as JSON */
    uint64_t turn;       /* the last that is in effect */
};

enum step_kind { STEP_TURN, STEP_UNDO, STEP_FORK };

struct step {
    enum step_kind kind;
    struct moment before, after;
    size_t target; /* the moment that an undo went to, or NO_MOMENT */
    gw_undo_info undo;
    const char *job; /* that a turn began in */
    gw_turn turn;
    gw_usage usage;
    const char *left_out; /* an ignored file that the turn changed, or NULL */
};

/* Starts zeroed. */
struct timeline {
    gw_client *client;
    struct session_index index;
    const struct session_job *last;
    struct buf steps;
    uint64_t undo_count, last_turn;
    const char *point;               /* of the present */
    const char *origin;              /* the session that it was forked from, or NULL */
    const char *problem;             /* why the latest snapshot failed, or NULL */
    char busy[SESSION_NAME_MAX + 1]; /* a session with a turn running in the project, or "" */
    bool has_cues;
    struct string_list texts;
    size_t text_bytes;
};

/* Free it whatever happens. */
gw_code timeline_load(struct timeline *timeline, gw_client *client, const char *session,
                      gw_error *error);
void timeline_free(struct timeline *timeline);

static inline size_t step_count(const struct timeline *timeline)
{
    return timeline->steps.len / sizeof(struct step);
}

static inline struct step *step_at(const struct timeline *timeline, size_t index)
{
    return (struct step *)(void *)timeline->steps.data + index;
}

/* Moments are numbered in order, two to a step. The present comes after them all. */
static inline size_t present(const struct timeline *timeline)
{
    return 2 * step_count(timeline);
}

static inline struct moment *moment_at(const struct timeline *timeline, size_t at)
{
    struct step *step = step_at(timeline, at / 2);
    return at % 2 ? &step->after : &step->before;
}

/* The turn that ends at this moment, or NULL. */
static inline struct step *turn_ending_at(const struct timeline *timeline, size_t at)
{
    return at % 2 && step_at(timeline, at / 2)->kind == STEP_TURN ? step_at(timeline, at / 2)
                                                                  : NULL;
}

/* Each gives NO_MOMENT if there is none. */
size_t moment_below(const struct timeline *timeline, size_t at);
size_t end_of_turn(const struct timeline *timeline, uint64_t turn);
size_t start_of_undo(const struct timeline *timeline, uint64_t number);

/* These two fail with the reason. */
gw_code require_history(const struct timeline *timeline, gw_error *error);
/* Finds the end of a turn, which must have a snapshot. */
gw_code require_turn(const struct timeline *timeline, uint64_t turn, size_t *at, gw_error *error);
/* Finds a turn that has one of its start too. */
gw_code require_snapshots(const struct timeline *timeline, uint64_t turn, const struct step **step,
                          gw_error *error);

#endif
