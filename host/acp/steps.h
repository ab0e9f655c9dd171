/* An agent's plan, kept whole: ACP has no way to change one step. A plan owns its texts, and a
 * zeroed one is empty. */
#ifndef HOST_ACP_STEPS_H
#define HOST_ACP_STEPS_H

#include "protocol/base/buf.h"

#define PLAN_STEPS_MAX 200

struct agent_steps {
    struct plan_step {
        char *id, *text;
        const char *status;
    } steps[PLAN_STEPS_MAX];
    size_t count;
};

/* Takes the `json` of a GW_EVENT_PLAN. False if memory ran out. */
bool steps_update(struct agent_steps *plan, const char *json);
/* Writes the member "entries". */
void steps_put(const struct agent_steps *plan, struct buf *out);
void steps_clear(struct agent_steps *plan);

#endif
