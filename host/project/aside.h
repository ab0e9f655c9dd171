/* What the project's own repository in the sandbox holds apart from its files: other branches,
 * stashes and worktrees. Without git or a repository there is none. Callers own everything. */
#ifndef HOST_PROJECT_ASIDE_H
#define HOST_PROJECT_ASIDE_H

#include "host/project/project.h"

/* Whole copies of the project, where a CLI has its agent work apart. */
#define CLI_FOLDER    ".claude"
#define CLI_WORKTREES CLI_FOLDER "/worktrees"

/* Drops from a scan of the project each worktree made in it, and what was made only to hold one. */
gw_code drop_worktrees(const gw_project *project, struct manifest *listed, gw_error *error);

/* Puts both of the questions below at once, so that they share a round trip with other work. End it
 * whatever happens. */
struct inquiry {
    gw_job *worktrees, *commits;
};

gw_code inquiry_start(struct inquiry *inquiry, const gw_project *project, gw_error *error);
void inquiry_end(struct inquiry *inquiry, const gw_project *project);

/* `paths` gets a line for each other worktree that has uncommitted changes. */
gw_code list_changed_worktrees(const gw_project *project, const struct inquiry *inquiry,
                               struct buf *paths, gw_error *error);
/* Names in a warning each branch, tag, stash or abandoned HEAD with changes of the agent's that the
 * files lack, and then sets the project's `has_work_outside`. */
gw_code look_in_commits(gw_project *project, const struct inquiry *inquiry, gw_error *error);

/* Appends `text` as one word of a command that a warning gives. */
bool add_shell_word(struct buf *out, const char *text);

#endif
