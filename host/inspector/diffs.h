/* A subject's diffs, as the lines that gangway/debug.h tells of. The caller frees them. */
#ifndef HOST_INSPECTOR_DIFFS_H
#define HOST_INSPECTOR_DIFFS_H

#include "host/inspector/subject.h"

/* Of the session or the job `name`, or with NULL of all. A `turn` of 0 stands for each. */
static inline gw_code subject_diffs(const struct subject *subject, const char *name, uint64_t turn,
                                    char **lines, gw_error *error)
{
    const gw_diffs_options options = {sizeof options, subject->secrets, turn};
    return subject->client ? gw_diffs(subject->client, name, &options, lines, error)
                           : gw_recording_diffs(subject->recording, name, &options, lines, error);
}

#endif
