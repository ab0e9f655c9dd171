/* A pushed project, and the work that was done in it: as a patch, or as files.
 *
 * gw_push() makes a project. Its record lies in the sandbox, so any host can open it again. The
 * caller owns each handle, and closes it before its client. */
#ifndef GANGWAY_PROJECT_H
#define GANGWAY_PROJECT_H

#include "files.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Finds an earlier push by its directory in the sandbox, or with NULL the latest. */
gw_code gw_project_open(gw_view *view, const char *directory, gw_project **project,
                        gw_error *error);
/* Calls `each` with the directory of every push to the sandbox. `each` may call the library. */
gw_code gw_project_list(gw_view *view, void (*each)(void *user, const char *directory), void *user,
                        gw_error *error);
/* Lets go of the handle. The sandbox keeps the directory and the record. */
void gw_project_close(gw_project *project);

/* Where it lies in the sandbox. */
const char *gw_project_directory(const gw_project *project);
/* GW_ERR_UNSUPPORTED, with the reason, if the sandbox's git could not record the push. */
gw_code gw_project_can_diff(const gw_project *project, gw_error *error);

/* ---- Whose work it is ----
 *
 * The result of a project is the agent's work: each file as the agent last left it, against what
 * was pushed. The patch, the pull and the list of changes all give that result. */

typedef enum gw_author { GW_BY_AGENT = 1, GW_BY_SETUP = 2, GW_BY_CHECK = 3 } gw_author;

/* Puts all that has changed since the last mark, or the push, down to `by`. What changes after the
 * last mark counts as the agent's. The mark lies in the sandbox, whole or not at all, and holds for
 * every host. To repeat it does no harm. */
gw_code gw_project_mark(gw_project *project, gw_author by, gw_error *error);

/* Calls `each` for every file and symlink that the result adds, changes or removes, in the order of
 * their paths, which start at the project's directory. `each` must not call the library. */
gw_code gw_project_changes(gw_project *project, void (*each)(void *user, const gw_change *change),
                           void *user, gw_error *error);

/* ---- Taking the result out ---- */

/* Takes the next bytes, or returns false to stop with GW_ERR_CANCELLED. */
typedef bool gw_sink_fn(void *user, const void *data, size_t len);

/* The result, committed or not, as a patch for `git apply`. A file that would make git refuse the
 * patch is left out, and named in a warning. */
gw_code gw_diff(gw_project *project, gw_sink_fn *sink, void *user, gw_error *error);
/* The same into a file on the host, which appears whole or not at all. `size` may be NULL. */
gw_code gw_diff_save(gw_project *project, const char *path, uint64_t *size, gw_error *error);
/* False if the last patch made with this handle failed, or lacks some of the agent's work, which a
 * warning has then named. */
bool gw_project_patch_is_whole(const gw_project *project);

/* Brings the result into the host's directory `to`, less what earlier pulls brought there, and
 * never anything under .git. If one of its files was changed there too, nothing is written: each is
 * reported as GW_CHANGE_CONFLICT, and the pull fails with GW_ERR_CONFLICT. An edit during the
 * download is spared and reported too, but the files before it have been written. Of the flags,
 * GW_COPY_DRY_RUN applies. */
gw_code gw_pull(gw_project *project, const char *to, const gw_copy_options *options,
                gw_error *error);

/* ---- As a branch ----
 *
 * This needs git on both sides. docs/reference/branches.md is the guide. */

typedef struct gw_commit {
    const char *id;      /* in hex */
    const char *subject; /* may come from the sandbox: distrust it */
} gw_commit;

#define GW_BRANCH_DRY_RUN        0x1u /* report the commits, and store none */
#define GW_BRANCH_ONLY_WITH_WORK 0x2u /* make no new branch if the agent has done nothing */

typedef struct gw_branch_options {
    size_t size;
    const char *message; /* for the commit of what the agent left uncommitted */
    /* Hears of each commit that the branch has gained, parents first. */
    void (*on_commit)(void *user, const gw_commit *commit);
    void *user;
    uint64_t flags;
} gw_branch_options;

/* Before a push: finds what would keep the work on `source` from becoming the new branch `name`.
 * That is a bad name or one that is taken, or the want of a repository or of the user's identity.
 */
gw_code gw_branch_check(gw_loop *loop, const char *source, const char *name, gw_error *error);
/* After one: GW_ERR_UNSUPPORTED, with the reason, if it can give no branch. */
gw_code gw_project_can_branch(const gw_project *project, gw_error *error);

/* Brings the result into the repository around the host's directory `to`, as commits on the branch
 * `name`. The working tree, the index and all other refs stay as they are. The branch must be new,
 * or it fails with GW_ERR_EXISTS, unless an earlier call for this project made it. Then it is
 * extended, or if it has moved or is checked out, it fails with GW_ERR_CONFLICT.
 *
 * If `to` is a git URL, the branch is made there, with the host's credentials. It must be new. */
gw_code gw_pull_branch(gw_project *project, const char *to, const char *name,
                       const gw_branch_options *options, gw_error *error);
/* The commit at which the last such call left its branch; NULL if it failed or made none. */
const char *gw_project_branch_commit(const gw_project *project);
/* As gw_project_patch_is_whole(), for that branch. */
bool gw_project_branch_is_whole(const gw_project *project);

/* True if the last patch, pull or branch made with this handle found work that none can bring:
 * above a pushed part of a repository, or in another git worktree, branch or stash. A warning has
 * named it.
 */
bool gw_project_has_work_outside(const gw_project *project);

#ifdef __cplusplus
}
#endif

#endif
