/* Which files a turn added, changed and removed. The bridge keeps the baseline under a name, so any
 * host process can ask. Nothing here waits: the caller owns each call, and ends it. */
#ifndef HOST_FILES_CHANGES_H
#define HOST_FILES_CHANGES_H

#include "host/link/client.h"

/* Starts the first scan of `directory` (NULL: the working directory), unless `name` already has a
 * baseline of it. Only what changes after the call is done is sure to be reported, so hold the
 * prompt back until then. `exclude` is NULL, or patterns as in .gitignore that end in NULL; .git is
 * always left out. */
gw_code changes_start(struct call *call, gw_client *client, const char *name, const char *directory,
                      const char *const *exclude, gw_error *error);

/* Asks what has changed since the last scan, which this one replaces. Asking again with one of the
 * last four values of `turn` gives the same report, and scans nothing. The call is refused with
 * FAULT_NOT_FOUND if `name` has no baseline. */
gw_code changes_ask(struct call *call, gw_client *client, const char *name, const char *turn,
                    gw_error *error);

/* The answer to changes_ask(), of at most 64 KiB from an honest bridge:
 *   {"added": [PATH...], "changed": [...], "removed": [...],
 *    "counts": {"added": N, "changed": N, "removed": N}, "truncated": BOOL}
 * Paths are bytes, relative to the directory. The counts are whole even if the lists are not. */
static inline struct json changes_report(const struct call *call)
{
    return json_get(call->reply, "changes");
}

#endif
