/* Copies of a project's files, kept by the sandbox's git in a repository of our own beside the
 * record. The project's own repository, if it has one, only spares the push some work: commits,
 * resets and settings there change nothing. git is told each path, so it looks into nested
 * repositories too, and it converts nothing: a snapshot holds the bytes on disk. Callers own
 * everything. */
#ifndef HOST_PROJECT_SNAPSHOT_H
#define HOST_PROJECT_SNAPSHOT_H

#include "host/project/project.h"

/* What every script starts with. It leaves the script in the project's directory, with an index of
 * its own, the folder $scratch, the project's $prefix, and its own arguments from $1. */
#define GIT_PREAMBLE                                                                               \
    "set -e\n"                                                                                     \
    "command -v git >/dev/null || { echo git is not installed there >&2; exit 1; }\n"              \
    "unset CDPATH XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS \\\n"   \
    "    GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_DEFAULT_HASH GIT_DIFF_OPTS\n"                     \
    "export HOME=\"$PWD/$1\" GIT_DIR=\"$PWD/$1/git\" GIT_WORK_TREE=. GIT_CONFIG_NOSYSTEM=1\n"      \
    "scratch=$HOME/scratch.$$ prefix=$3\n"                                                         \
    "export GIT_INDEX_FILE=\"$scratch/index\"\n"                                                   \
    "trap 'rm -rf \"$scratch\"' EXIT\n"                                                            \
    "trap 'exit 143' TERM\n"                                                                       \
    "rm -rf \"$scratch\"\n"                                                                        \
    "mkdir -p \"$scratch\"\n"                                                                      \
    "case $2 in /*) cd \"$2\" ;; *) cd \"./$2\" ;; esac\n"                                         \
    "shift 3\n"                                                                                    \
    "project_git() { (unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; git \"$@\" 2>/dev/null); }\n"

struct git_run {
    const char *script;
    const char *arguments[3]; /* as many as it takes */
    const struct buf *input;  /* optional */
    struct buf *output;       /* takes stdout, or else `sink` does; both are optional */
    gw_sink_fn *sink;
    void *user;
    struct buf *complaint; /* optional: a script that fails is no error, and this gets why */
};

gw_code git_run(const gw_project *project, const struct git_run *run, gw_error *error);
/* The same in parts, so that scripts can share a round trip. Dismiss the job whatever happens. */
gw_code git_start(const gw_project *project, const struct git_run *run, gw_job **job,
                  gw_error *error);
gw_code git_finish(const gw_project *project, const struct git_run *run, gw_job *job,
                   gw_error *error);
void git_dismiss(const gw_project *project, gw_job *job);

bool is_object_id(const char *text);
/* Runs a script that prints the id of an object. */
gw_code git_run_for_id(const gw_project *project, struct git_run run, char id[OBJECT_ID_SIZE],
                       gw_error *error);

/* Keeps a copy of what was pushed, as a job to dismiss. If git cannot, the wait for it notes that
 * in the project's `diff_problem`. */
gw_code snapshot_begin(const gw_project *project, gw_job **job, gw_error *error);
gw_code snapshot_await(gw_project *project, gw_job *job, gw_error *error);
/* Keeps a copy of `tree`. Only what differs from the agent's marked work is read. */
gw_code snapshot_take(const gw_project *project, const struct manifest *tree,
                      char id[OBJECT_ID_SIZE], gw_error *error);
/* Writes `files`, as the agent's last mark had them, into the new directory `name` in the project's
 * home. */
gw_code snapshot_restore(const gw_project *project, const struct manifest *files, const char *name,
                         gw_error *error);

#endif
