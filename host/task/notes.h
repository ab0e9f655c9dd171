/* How far a task has come. A named task, or a guest, keeps this in its sandbox, so that any host
 * can go on from there; like all else in a sandbox, it is not trusted. The task owns its notes. */
#ifndef HOST_TASK_NOTES_H
#define HOST_TASK_NOTES_H

#include <gangway.h>

#include "protocol/base/buf.h"

#define TASK_ID_LEN 8

/* In order. Each is noted after its work, which is harmless to repeat until then. A retry goes
 * back from the last to STAGE_PROMPTING. */
enum stage {
    STAGE_NEW,
    STAGE_PUSHED,
    STAGE_SET_UP,
    STAGE_INSTALLED, /* only earlier releases note this */
    STAGE_PROMPTING, /* the prompt may have been sent, so from here on there may be work to lose */
    STAGE_PROMPTED,
    STAGE_WORKED,
    STAGE_CHECKED,
};

struct notes {
    char id[TASK_ID_LEN + 1]; /* tells this task's jobs from those that came with a snapshot */
    enum stage stage;
    struct buf claim;   /* the directory that the push is to fill */
    struct buf project; /* and where the pushed folder then lay */
    uint64_t setups;    /* how many set-up commands have succeeded */
    struct buf session;
    uint64_t retries;   /* how many have begun */
    struct buf earlier; /* the attempts before this one, as a run of JSON objects */

    /* Of this attempt. */
    uint64_t turn;
    uint64_t turn_ms, turn_steps;
    struct buf turn_end; /* that event as JSON, once it has come */
    gw_outcome outcome;  /* from that, or 0 */
    bool is_cut_short;   /* the turn ended for no fault of the agent's */
    int check_status;    /* or -1 */
    bool check_timed_out;
};

/* Those of the task whose id is in `notes`. GW_ERR_NOT_FOUND if the sandbox has none. */
gw_code notes_read(struct notes *notes, gw_client *client, gw_error *error);
gw_code notes_write(const struct notes *notes, gw_client *client, gw_error *error);
gw_code notes_remove(const struct notes *notes, gw_client *client, gw_error *error);
/* Appends the path of FOLDER/NAME in the bridge's state folder, where the notes lie too. */
gw_code notes_state_path(gw_client *client, const char *folder, const char *name, struct buf *path,
                         gw_error *error);
/* Forgets what is of this attempt. */
void notes_begin_retry(struct notes *notes);
void notes_free(struct notes *notes);

#endif
