/* The inside of gw_wrap. It borrows from an agent's handle all that prepares a launch, and from
 * then on has only a job. A handle owns all that it points to, except its client and constants. */
#ifndef HOST_WRAP_WRAP_H
#define HOST_WRAP_WRAP_H

#include "host/agent/session/agent.h"
#include "host/wrap/arguments.h"
#include "host/wrap/lines.h"

#define SYNCS_MAX 32

struct gw_wrap {
    gw_agent *agent;
    const struct cli_wrap *cli;
    struct driver driver; /* the agent's, with the cues that fit any caller */
    unsigned traits;      /* of the run, as its arguments have them */
    size_t prompt_place;  /* of the argument that may be a prompt, counted from the end; or 0 */
    gw_job *job;

    struct string_list logins;  /* the real paths of those that are stored on the host */
    struct string_list written; /* pairs: a file that the CLI writes, and the host's path for it */
    unsigned carried_count;
    char *folder;              /* the caller's, as a real path */
    gw_sync *syncs[SYNCS_MAX]; /* the folders that were sent for the CLI to work in */
    size_t sync_count;
    bool is_syncing; /* they are synced at each turn, and not only sent at the start */

    struct buf input;     /* that the job has yet to take */
    size_t input_cleared; /* how much of that waits for no push */
    struct cue_watch prompts;
    bool owes_push, input_has_ended;

    gw_record piece;
    struct buf output; /* the piece's data, if that is not its record's */
    struct report_filter reports;
    struct cue_watch endings;
    bool has_piece, owes_pull, is_finished;
};

/* Takes a NULL driver. */
gw_code require_wrappable(const struct driver *driver, const char *name, gw_error *error);

/* As gw_run() with no input, in the user's profile, but the sandbox keeps no record of it. */
gw_code run_probe(gw_client *client, const char *const *argv, const char *const *env,
                  gw_output **output, gw_error *error);

/* ---- What must stay on the host (logins.c) ---- */

gw_code logins_find(gw_wrap *wrap, const char *const *variables, gw_error *error);
/* Each refuses what must not be sent. The first two take a real path, and for a folder it adds the
 * patterns that keep logins out. `what` names the text. */
gw_code admit_file(const gw_wrap *wrap, const char *path, gw_error *error);
gw_code admit_folder(const gw_wrap *wrap, const char *path, struct string_list *exclude,
                     gw_error *error);
gw_code admit_text(const gw_wrap *wrap, const char *what, const char *text, size_t len,
                   gw_error *error);

/* ---- The paths in the arguments (carry.c) ---- */

/* Finds the caller's folder and, to sync it, sends it and has the CLI work there. */
gw_code carry_workplace(gw_wrap *wrap, const gw_wrap_options *options, gw_error *error);
/* Sends what the arguments name, and adds them to `argv` with the sandbox's paths. */
gw_code carry_arguments(gw_wrap *wrap, const gw_wrap_options *options, struct string_list *argv,
                        gw_error *error);
/* Brings back the files that the CLI was asked to write. */
gw_code carry_back(gw_wrap *wrap, gw_error *error);
/* Has the sandbox remove its copies. Does not wait. */
void carry_clear(gw_wrap *wrap);

#endif
