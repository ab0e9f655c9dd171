/* The inside of gw_project, and its record. The record lies in the sandbox, so that any host can
 * take the result out, and like all else there it is not trusted. A project owns all its parts. */
#ifndef HOST_PROJECT_PROJECT_H
#define HOST_PROJECT_PROJECT_H

#include "host/files/scan.h"

#define PROJECT_STORE  ".gangway"
#define PROJECT_PUSHES PROJECT_STORE "/pushes"
#define OBJECT_ID_SIZE 65 /* git's name for a tree or a file, in hex */

/* Times are in nanoseconds, by the sandbox's clock. */
struct mark {
    gw_author by;
    uint64_t time;
};

/* The marks that have been read so far, and what they add up to. Starts zeroed. */
struct project_history {
    bool is_begun;
    uint64_t pushed_at;
    struct buf marks;
    /* The directory at the last mark. Entries with ACTION_NONE are as the host pushed them. */
    struct manifest seen;
    struct manifest work;          /* what was pushed, with the agent's marked changes */
    char snapshot[OBJECT_ID_SIZE]; /* git's copy of `work`; empty before the agent's first mark */
};

void project_history_free(struct project_history *history);

static inline size_t history_count(const struct project_history *history)
{
    return history->marks.len / sizeof(struct mark);
}

static inline const struct mark *history_at(const struct project_history *history, size_t index)
{
    return (const struct mark *)(const void *)history->marks.data + index;
}

/* Who was at work at `time`; 0 if that was before the push, or cannot be told. */
gw_author history_author_at(const struct project_history *history, uint64_t time);

#define PUSH_ID_LEN 16

/* Where the user's repository stood at the push. */
struct project_base {
    char push_id[PUSH_ID_LEN + 1]; /* random; empty if none of this is known */
    char commit[OBJECT_ID_SIZE];   /* empty on a branch that had none yet */
    struct buf sparse;             /* what a sparse checkout lacked: paths, each with a NUL */
};

struct gw_project {
    gw_view *view;
    struct buf directory;
    struct buf home;   /* holds the record, the marks, the notes of pulls, and git's copies */
    struct buf record; /* its path */
    /* The host's directory that was pushed. Without one, the record is from a release that wrote it
     * anew at each pull, and only git knows for sure what was pushed. */
    struct buf origin;
    struct buf exclude;      /* as lines */
    struct lineage lineage;  /* without a top: that is on the host */
    struct buf diff_problem; /* why git has no copies; else empty */
    struct manifest shared;  /* what was pushed, with digests and without .git */
    struct project_base base;
    struct project_history history;
    char branch_commit[OBJECT_ID_SIZE];
    bool trusts_mark;
    bool is_aside; /* its push does not make it the latest */
    bool patch_has_gaps, branch_has_gaps, has_work_outside;
};

/* An empty project in `directory`, or NULL when out of memory. */
gw_project *project_new(gw_view *view, const char *directory);
/* As gw_project_open(), but leaves `shared` empty, and so costs little whatever its size. */
gw_code project_open_header(gw_view *view, const char *directory, gw_project **project,
                            gw_error *error);
/* Records that `shared` has just been pushed from the host's directory `from`. */
gw_code project_begin(gw_project *project, const char *from, gw_error *error);

/* While this is on, the result is the one at the last mark, and costs no look at the files. Takes a
 * NULL project. */
static inline void project_trust_mark(gw_project *project, bool is_on)
{
    if (project)
        project->trusts_mark = is_on;
}

static inline gw_loop *project_loop(const gw_project *project)
{
    return project->view->client->loop;
}

#endif
