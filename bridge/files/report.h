/* Collects changed paths in the order of a walk, and writes them as JSON of bounded size.
 * A zeroed report is empty and ready, and owns copies of the paths. */
#ifndef BRIDGE_FILES_REPORT_H
#define BRIDGE_FILES_REPORT_H

#include "protocol/base/json.h"
#include "protocol/disk/entry.h"

enum change { CHANGE_ADDED, CHANGE_CHANGED, CHANGE_REMOVED, CHANGE_KINDS };

struct report {
    struct buf items; /* for each: its kind in a byte, its path, and a NUL */
    uint64_t counts[CHANGE_KINDS];
    /* The top-level directory of the last path, and how many paths it has had. */
    struct buf group;
    size_t group_count;
};

/* Whether a file's status is no longer what it was. NULL stands for no file. */
bool has_changed(const struct entry *was, const struct entry *now);
/* Adds the file if it has, without the first `skipped` bytes of its path. */
void report_pair(struct report *report, const struct entry *was, const struct entry *now,
                 size_t skipped);
/* Replaces `out` with an object of at most `max` bytes. */
void report_write(const struct report *report, struct buf *out, size_t max);
void report_free(struct report *report);

#endif
