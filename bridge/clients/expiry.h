/* When a token ends. Unlike an alarm, it is a promise about the world's time, so a pause counts.
 *
 * No one clock can keep that promise. The uptime stands still in a paused machine, whose calendar
 * is stepped forward as it wakes; and the calendar can be set wrong, either way. So a token is good
 * only while both clocks agree that it is, and only the uptime, which never runs ahead, ends it for
 * good. These are plain values, in milliseconds. */
#ifndef BRIDGE_CLIENTS_EXPIRY_H
#define BRIDGE_CLIENTS_EXPIRY_H

#include "protocol/base/base.h"

struct clocks {
    uint64_t uptime, calendar;
};

/* `issuer_now` is the calendar of the one who asks, or 0. If ours is behind it, and is set right
 * later, that step is not time gone by. */
static inline struct clocks expiry_after(struct clocks now, uint64_t ttl, uint64_t issuer_now)
{
    return (struct clocks){now.uptime + ttl, max_u64(now.calendar, issuer_now) + ttl};
}

static inline uint64_t expiry_time_left(struct clocks expiry, struct clocks now)
{
    return min_u64(excess(expiry.uptime, now.uptime), excess(expiry.calendar, now.calendar));
}

static inline bool expiry_is_final(struct clocks expiry, struct clocks now)
{
    return now.uptime >= expiry.uptime;
}

#endif
