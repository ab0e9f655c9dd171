/* The calendar, and waits that a cancel must not cut short. Owns nothing. */
#ifndef HOST_CORE_TIMING_H
#define HOST_CORE_TIMING_H

#include "host/core/loop.h"

/* Milliseconds since 1970. */
uint64_t calendar_now(void);
/* An RFC 3339 time on that scale, or 0 if `text` is NULL or not one. */
uint64_t calendar_parse(const char *text);

/* Rounds up, since E2B counts in whole seconds. */
static inline uint64_t whole_seconds(uint64_t ms)
{
    return ms / SECOND_MS + (ms % SECOND_MS != 0);
}

/* loop_wait(), but if `shielded` a cancel does not end it, and is left for the next wait. */
gw_code wait_until(gw_loop *loop, ready_fn *ready, void *arg, int timeout_ms, bool shielded,
                   gw_error *error);
/* GW_OK once the time has passed. */
gw_code wait_for(gw_loop *loop, uint64_t ms, bool shielded, gw_error *error);

#endif
