/* What a driver reads that no event tells: which release and model are at work, and each single
 * call of the model. A witness hears of it ahead of the events of the same line, and borrows the
 * strings for that moment. */
#ifndef HOST_AGENT_DECODE_WITNESS_H
#define HOST_AGENT_DECODE_WITNESS_H

#include <gangway.h>

enum fact_type {
    FACT_CLI,        /* `name`, `version`, `model`, `tells_calls` */
    FACT_CALL_BEGUN, /* `model`, and `usage` so far; a call may end without this */
    FACT_CALL_ENDED, /* the rest of `usage` */
};

/* Any string may be NULL. */
struct fact {
    enum fact_type type;
    const char *parent_id; /* as in an event */
    const char *name, *version, *model;
    bool tells_calls;
    gw_usage usage;
};

struct witness {
    void (*hears)(struct witness *witness, const struct fact *fact);
};

/* Takes a NULL witness. */
static inline void tell_witness(struct witness *witness, struct fact fact)
{
    if (witness)
        witness->hears(witness, &fact);
}

#endif
