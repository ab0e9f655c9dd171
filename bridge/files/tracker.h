/* Tells which files under a directory were added, changed and removed. The scans run on another
 * thread, and callbacks come later on the loop, never from within these calls. A callback may free
 * the tracker. The caller owns it. */
#ifndef BRIDGE_FILES_TRACKER_H
#define BRIDGE_FILES_TRACKER_H

#include "protocol/base/fault.h"

#define TRACKER_REPORT_MAX (64 * KIB)

struct tracker;

/* `report` is a JSON object that holds during the call: the one in
 * docs/internals/protocol-files.md, or
 * {"error": {"code", "message"}} if this scan or the first one failed. */
typedef void tracker_fn(void *user, const struct buf *report);

/* Takes the baseline, then calls `ready` with an empty report or the error. `exclude` is NULL, or
 * patterns as in .gitignore, one on each line. Returns NULL when out of memory. */
struct tracker *tracker_start(const char *directory, const char *exclude, tracker_fn *ready,
                              void *user);
/* Goes on from the tracker_baseline() of one that excluded nothing, and takes it unless it fails.
 */
struct tracker *tracker_adopt(const char *directory, int baseline);
/* The file of the last scan, or -1. Not during a scan. Takes NULL. */
int tracker_baseline(const struct tracker *tracker);
/* Reports what has changed since the last scan. Call it only after the last callback has come. */
void tracker_report(struct tracker *tracker, tracker_fn *done, void *user);
/* Within a callback: the error in the report, or NULL. */
const struct fault *tracker_fault(const struct tracker *tracker);
/* At any time; no callback follows. Takes NULL. */
void tracker_free(struct tracker *tracker);

#endif
