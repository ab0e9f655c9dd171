/* Memory that many buffers share. Each holder keeps the size of its own share, and sets it to 0
 * before it goes. Holders also have a small floor outside the budget, so none ever starves. */
#ifndef PROTOCOL_WIRE_BUDGET_H
#define PROTOCOL_WIRE_BUDGET_H

#include "protocol/base/base.h"

struct budget {
    size_t left;
};

/* Brings *share as close to `wanted` as the budget allows. */
static inline void budget_settle(struct budget *budget, size_t *share, size_t wanted)
{
    size_t available = budget->left + *share;
    *share = min_u64(wanted, available);
    budget->left = available - *share;
}

#endif
