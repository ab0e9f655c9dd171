/* The public diagnosis, which is written as JSON and read back from that. It owns all that it
 * points to. */
#ifndef HOST_DEBUG_WHY_REPORT_H
#define HOST_DEBUG_WHY_REPORT_H

#include "host/debug/why/verdict.h"

void diagnosis_put(struct buf *out, const struct evidence *evidence, const struct finding *finding);
/* Where a diagnosis keeps the history that it was made from, for the next one to take over. */
struct job_history *diagnosis_history(gw_diagnosis *diagnosis);
/* The text may be hostile. */
gw_code diagnosis_read(const char *text, size_t len, gw_diagnosis **diagnosis, gw_error *error);

#endif
