/* A one-shot timer that a clock jump or a frozen process cannot bring forward by much: it counts
 * time in short steps, and a step that took an hour still counts as one step.
 * The owner embeds it, zeroed, and cancels it before freeing it; there is nothing to close. */
#ifndef BRIDGE_OS_ALARM_H
#define BRIDGE_OS_ALARM_H

#include "protocol/base/list.h"

struct alarm {
    struct list node;
    uint64_t due;
    void (*ring)(struct alarm *alarm);
};

/* Replaces any earlier setting. */
void alarm_set(struct alarm *alarm, uint64_t after_ms, void (*ring)(struct alarm *alarm));
void alarm_cancel(struct alarm *alarm);

static inline bool alarm_is_set(const struct alarm *alarm)
{
    return list_is_linked(&alarm->node);
}

#endif
