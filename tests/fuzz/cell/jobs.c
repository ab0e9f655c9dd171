#include "tests/fuzz/cell/jobs.h"

#include <inttypes.h>

#include "bridge/jobs/job.h"
#include "bridge/jobs/registry.h"

void jobs_put_state(struct buf *out)
{
    LIST_EACH (struct job, job, &registry, node) {
        const uint64_t facts[] = {
            job->epoch,          (uintptr_t)job->consumer, job->journal.acknowledged,
            job->journal.pinned, job->input.accepted,      job->stop_wanted,
            job->removal_wanted, job->spec.rows,           job->spec.cols,
            job->keys.len,
        };
        buf_add_text(out, job->spec.id);
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            buf_printf(out, " %" PRIu64, facts[i]);
        buf_add_char(out, '\n');
    }
}
