/* A session's turns, and going back among them.
 *
 * For a session that works in a pushed project, the sandbox keeps a snapshot as each turn begins
 * and ends. Turns keep their numbers for good, so after an undo the next one is not the undone
 * one's. Each call reads the journals anew, and takes NULL for the only session. The caller owns
 * each list and result. All that is in them comes from the sandbox: distrust it. */
#ifndef GANGWAY_HISTORY_H
#define GANGWAY_HISTORY_H

#include "agent.h"
#include "project.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Looking ---- */

typedef struct gw_turn {
    uint64_t number;
    const char *prompt;            /* its first 64 KiB; NULL if the agent began unasked */
    gw_outcome outcome;            /* 0 while it runs */
    uint64_t started_us, ended_us; /* since 1970, by the sandbox's clock */
    const gw_usage *usage;
    const char *files; /* JSON, as in GW_EVENT_FILES; NULL if it used no tool, or if not known */
    bool has_snapshot; /* of its end */
    bool undone;
    bool overlaps; /* with a turn of another session in its project, so their changes are mixed */
} gw_turn;

typedef struct gw_undo_info {
    uint64_t number; /* counts from 1 through the session */
    uint64_t time_us;
    uint64_t after_turn; /* the last that had been taken by then */
    uint64_t to_turn;    /* the last that it left in effect, or 0 */
    bool files_only;
} gw_undo_info;

typedef struct gw_turn_list {
    const char *session, *agent;
    const char *project;     /* its directory; NULL if the session works in none */
    const char *no_history;  /* why it has no snapshots, as a sentence; else NULL */
    const char *forked_from; /* a session, or NULL; the turns up to `forked_at` are that one's */
    uint64_t forked_at;
    size_t count, undo_count;
    const gw_turn *const *turns; /* all that the journals keep, oldest first */
    const gw_undo_info *const *undos;
} gw_turn_list;

/* A session's turns and undos, read from its journals. The caller frees the list. */
gw_code gw_turns(gw_client *client, const char *session, gw_turn_list **list, gw_error *error);
void gw_turn_list_free(gw_turn_list *list);

/* What one turn changed, as a patch like gw_diff()'s. GW_ERR_UNSUPPORTED without snapshots. */
gw_code gw_turn_diff(gw_client *client, const char *session, uint64_t turn, gw_sink_fn *sink,
                     void *user, gw_error *error);
/* The same into a file on the host, which appears whole or not at all. `size` may be NULL. */
gw_code gw_turn_diff_save(gw_client *client, const char *session, uint64_t turn, const char *path,
                          uint64_t *size, gw_error *error);

/* ---- Going back ---- */

typedef enum gw_undo_target {
    GW_UNDO_LAST_TURN = 0, /* to the end of the turn before the last that is in effect */
    GW_UNDO_TO_TURN = 1,   /* to the end of turn `number`, even an undone one; 0 is the start */
    GW_UNDO_REDO = 2       /* to just before the undo `number`, or with 0 the last one */
} gw_undo_target;

#define GW_UNDO_DROP_OTHERS 0x1u /* go ahead, though that drops changes which others have made */
#define GW_UNDO_FILES_ONLY  0x2u /* leave the conversation and the CLI as they are */
#define GW_UNDO_DRY_RUN     0x4u /* only report; the changes of others are then no failure */

typedef struct gw_undo_options {
    size_t size;
    const char *session;
    gw_undo_target target;
    uint64_t number;
    uint64_t flags;
    /* Gets each change that others made and the undo drops, as GW_CHANGE_CONFLICT. Then, unless
     * that stops it, each path that it changes. ".git/HEAD" stands for a move of the repository's
     * HEAD. It must not call the library. */
    void (*on_change)(void *user, const gw_change *change);
    void *user;
} gw_undo_options;

/* Takes back the project's files, its repository's HEAD and index, and the conversation. It stops
 * the CLI, so open any gw_agent of the session anew. Ignored files stay as they are. What it
 * replaces is kept, for GW_UNDO_REDO. `turn`, unless NULL, gets the last turn left in effect.
 *
 * GW_ERR_CONFLICT, with nothing changed: a turn runs in the project, one to be undone overlaps with
 * another session's, or changes of others would be dropped. GW_ERR_UNSUPPORTED: there is no
 * snapshot, or the agent cannot take back its conversation. */
gw_code gw_undo(gw_client *client, const gw_undo_options *options, uint64_t *turn, gw_error *error);

#define GW_FORK_AT 0x1u /* at the end of `turn`, rather than of the last turn that is in effect */

typedef struct gw_fork_options {
    size_t size;
    const char *session;
    const char *name; /* of the new session */
    uint64_t turn;    /* 0 is the start */
    uint64_t flags;
} gw_fork_options;

/* Makes a session with the conversation and the files of that moment, in a new project named
 * DIRECTORY-NAME. Ignored files are copied as they are now. It starts no CLI. `directory`, unless
 * NULL, gets the project's, for free(). */
gw_code gw_fork(gw_client *client, const gw_fork_options *options, char **directory,
                gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
