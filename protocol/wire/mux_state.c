#include "protocol/wire/mux_state.h"

uint64_t mux_send(struct mux *mux, const char *op, const struct buf *members)
{
    uint64_t seq = outbox_add(&mux->outbox, op, members);
    mux->ops->wake(mux);
    return seq;
}

void mux_report(struct mux *mux)
{
    mux->report_due = true;
    mux->report_pending = false;
    mux->ops->wake(mux);
}

void mux_report_within(struct mux *mux, uint64_t delay)
{
    if (mux->report_due || (mux->report_pending && mux->report_at <= mux->now + delay))
        return;
    mux->report_pending = true;
    mux->report_at = mux->now + delay;
    mux->ops->wake(mux);
}
