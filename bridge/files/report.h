/* Collects changed paths in the order of a walk, and writes them as JSON of bounded size.
 * A zeroed report is empty and ready, and owns copies of the paths. */
#ifndef BRIDGE_FILES_REPORT_H
#define BRIDGE_FILES_REPORT_H

#include "protocol/base/json.h"

enum change { CHANGE_ADDED, CHANGE_CHANGED, CHANGE_REMOVED, CHANGE_KINDS };

struct report {
    struct buf items; /* for each: its kind in a byte, its path, and a NUL */
    uint64_t counts[CHANGE_KINDS];
    /* The top-level directory of the last path, and how many paths it has had. */
    struct buf group;
    size_t group_count;
};

void report_add(struct report *report, enum change kind, const char *path);
/* Replaces `out` with an object of at most `max` bytes. */
void report_write(const struct report *report, struct buf *out, size_t max);
void report_free(struct report *report);

#endif
