/* An event that owns its strings, all in one allocation. Whoever holds one frees it with free(). */
#ifndef HOST_AGENT_DECODE_EVENT_H
#define HOST_AGENT_DECODE_EVENT_H

#include <gangway.h>

#include "protocol/base/json.h"
#include "protocol/base/list.h"

struct held_event {
    struct list link;
    size_t size; /* of the allocation */
    gw_event event;
    gw_usage usage;
    bool is_queued;       /* of an open call: it waits for those before it */
    struct buf output;    /* of an open call, so far; its holder frees that */
    struct buf locations; /* likewise, if it was told of them after it had been announced */
    char strings[];
};

/* A `text_len` of 0 stands for strlen(text). NULL if memory ran out. */
struct held_event *event_hold(const gw_event *event);
void event_list_clear(struct list *events);

const char *policy_name(gw_approve policy);
/* Each gives 0 for a name that it does not know. */
gw_approve policy_named(const char *name);
gw_outcome outcome_named(const char *name);

void usage_add(gw_usage *sum, const gw_usage *more);
uint64_t usage_tokens(const gw_usage *usage);
/* The member "usage" of an event's JSON, and the way back from its value. */
void usage_put(struct buf *out, const gw_usage *usage);
gw_usage usage_of_json(struct json json);

#endif
