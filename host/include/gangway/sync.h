/* Keeping a folder on the host and its project in a sandbox alike, turn by turn: the user's edits
 * go in before a turn, and the agent's come back after it. docs/reference/sync.md has the rules.
 *
 * What the two last had in common is noted in the sandbox, so a process may end or be killed at any
 * moment, and the next one carries on. Callers that sync one folder take turns. The caller owns
 * each handle, and closes it before its client. */
#ifndef GANGWAY_SYNC_H
#define GANGWAY_SYNC_H

#include "files.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_sync gw_sync;

/* How a wrapper begins. The host runs those, so each one in the folder is guarded. */
#define GW_WRAPPER_HEAD "#!/bin/sh\n# Written by `gangway wrap`"

/* Each list ends in NULL. */
typedef struct gw_sync_options {
    size_t size;
    const char *const *exclude, *const *include, *const *private_files; /* as for gw_push() */
    /* Patterns as in .gitignore, for guarded files that may be written all the same. */
    const char *const *allow;
    /* Paths on the host to guard beside the usual ones, such as a program that the caller is run
     * by. The private files are guarded too. */
    const char *const *guard;
    uint64_t flags; /* as for gw_push(), if it comes to one */
} gw_sync_options;

/* Finds the project that the host's `folder` was pushed to, or else pushes it. */
gw_code gw_sync_open(gw_view *view, const char *folder, const gw_sync_options *options,
                     gw_sync **sync, gw_error *error);
/* Lets go of the handle. The sandbox keeps the project. */
void gw_sync_close(gw_sync *sync);

/* The folder's real path on the host. */
const char *gw_sync_folder(const gw_sync *sync);
/* The project's absolute path in the sandbox, where the agent is to work. It leads through no
 * symlink that the push made, so it is the path that the agent sees. */
const char *gw_sync_directory(const gw_sync *sync);

/* It holds until the next call on its handle. */
typedef struct gw_sync_report {
    /* The files and symlinks that were added, changed or removed, and those that were held back, as
     * GW_CHANGE_CONFLICT or GW_CHANGE_GUARDED. Paths start at the folder. */
    const gw_change *const *changes;
    size_t change_count;
    size_t held_count; /* how many of them were held back */
    /* NULL, or lines for the user on what was held back, free of control codes. The loop's log has
     * had them as warnings. */
    const char *notice;
} gw_sync_report;

/* Before a turn: sends what the user has changed or deleted. A file that the agent has changed too
 * is held back, which is no failure. `report` may be NULL. */
gw_code gw_sync_push(gw_sync *sync, const gw_sync_report **report, gw_error *error);
/* After a turn: brings back all that the agent has changed, in this turn or an earlier one. A file
 * that the user has changed too, or that the host would run unasked, is held back. */
gw_code gw_sync_pull(gw_sync *sync, const gw_sync_report **report, gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
