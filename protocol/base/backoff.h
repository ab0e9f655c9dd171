/* Delays between attempts that double up to a cap, with jitter so that many clients who lost their
 * links together do not come back together. A plain value; the caller gives it a seed. */
#ifndef PROTOCOL_BASE_BACKOFF_H
#define PROTOCOL_BASE_BACKOFF_H

#include "protocol/base/base.h"

#define BACKOFF_STEP_MS 20
#define BACKOFF_MAX_MS  2000

struct backoff {
    uint64_t seed;
    uint64_t ceiling; /* set it to 0 after a success */
};

/* SplitMix64: quick and well mixed, but not for secrets. */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t x = *seed += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

/* The first retry is at once. */
static inline uint64_t backoff_next(struct backoff *backoff)
{
    uint64_t half = backoff->ceiling / 2;
    backoff->ceiling = min_u64(max_u64(2 * backoff->ceiling, BACKOFF_STEP_MS), BACKOFF_MAX_MS);
    return half + next_random(&backoff->seed) % (half + 1);
}

#endif
