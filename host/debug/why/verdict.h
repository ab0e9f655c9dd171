/* Judging the evidence: one cause, with a sentence and advice. A finding owns its buffers. */
#ifndef HOST_DEBUG_WHY_VERDICT_H
#define HOST_DEBUG_WHY_VERDICT_H

#include "host/debug/why/suspects.h"

struct finding {
    const char *cause;
    struct buf sentence, advice;
};

void judge(const struct evidence *evidence, struct finding *finding);

#endif
