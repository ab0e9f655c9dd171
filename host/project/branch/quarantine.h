/* git's objects on their way from a sandbox into the user's repository. They are checked as they
 * come, and lie apart while trees and commits are made of them. Only what the branch then needs is
 * checked once more and let in. No hook runs, and the user's index is at most read.
 * Callers own every list. An id that is given may be the one that is filled in. */
#ifndef HOST_PROJECT_BRANCH_QUARANTINE_H
#define HOST_PROJECT_BRANCH_QUARANTINE_H

#include "host/project/branch/changes.h"
#include "host/project/local_git.h"

/* What starts a script that is to see those objects, beside the repository's own. */
#define IN_QUARANTINE                                                                              \
    "export GIT_OBJECT_DIRECTORY=\"$scratch/objects\" GIT_INDEX_FILE=\"$scratch/index\"\n"         \
    "git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.splitIndex=0 \\\n" \
    "    -c core.sparseCheckout=0 -c core.ignoreStat=0 -c core.safecrlf=0 \"$@\"; }\n"

/* The file in the scratch folder that quarantine_take() reads. */
#define QUARANTINE_PACK "pack"

gw_code quarantine_begin(const struct local_git *git, gw_error *error);
gw_code quarantine_take(const struct local_git *git, gw_error *error);
gw_code quarantine_release(const struct local_git *git, const char *commit, gw_error *error);

/* Refuses a commit whose list of files is too long to hold. Call it before any other use. */
gw_code quarantine_check_size(const struct local_git *git, const char *commit, gw_error *error);
/* Either side is a tree or a commit. `folder` is empty, or limits the list. */
gw_code quarantine_diff(const struct local_git *git, const char *from, const char *to,
                        const char *folder, struct changes *changes, gw_error *error);
/* Makes a tree from `base`. `stored` go in as they are. `on_disk` are the bytes of files, which are
 * converted as `git add` would, but pass through no filter; it may be NULL. */
gw_code quarantine_make_tree(const struct local_git *git, const char *base,
                             const struct changes *stored, const struct changes *on_disk,
                             char tree[OBJECT_ID_SIZE], gw_error *error);

/* Finds those of `files` for which the user's own working tree names a filter, as for Git LFS. */
gw_code quarantine_find_filtered(const struct local_git *git, const struct changes *files,
                                 struct changes *filtered, gw_error *error);
/* Passes the new version of such a file through its filter, unless the repository has it as it is.
 */
gw_code quarantine_filter(const struct local_git *git, struct change *file, gw_error *error);

#endif
