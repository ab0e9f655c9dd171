/* What the host saves of a named task, in HOME/tasks/NAME: its settings' digests, whether its
 * sandbox was made, and in the end its patch and its result. Every change is flushed to disk. One
 * process at a time has the folder open. A zeroed record is closed, and owns its memory. */
#ifndef HOST_TASK_RECORD_H
#define HOST_TASK_RECORD_H

#include "host/task/notes.h"
#include "host/task/plan.h"

struct task_record {
    bool is_open;
    int folder; /* locked */
    struct buf path, patch_path;
    struct buf settings;      /* as plan_put_digests() writes them */
    char id[TASK_ID_LEN + 1]; /* "" until its sandbox has been made */
    bool is_before_prompt;    /* its sandbox was made here, and has had no prompt from here */
    struct buf result;        /* JSON, or empty if the task is not finished */

    /* Of a guest, for as long as a sandbox may hold anything of it: which, and under what id. */
    struct buf host;
    char guest_id[TASK_ID_LEN + 1];
};

/* Makes the folder if need be, locks it, and reads `host` and `guest_id`.
 * GW_ERR_CONFLICT if another process has it. */
gw_code record_open(struct task_record *record, const gw_provider *provider, const char *name,
                    bool must_exist, gw_error *error);
/* Reads only `host` and `guest_id`, of a task that may be running. Close it afterwards. */
gw_code record_peek(struct task_record *record, const gw_provider *provider, const char *name,
                    gw_error *error);
/* Reads the record, if there is one. GW_ERR_EXISTS if it is of a task with other settings. */
gw_code record_load(struct task_record *record, const struct task_plan *plan, gw_error *error);
/* `is_new`: it has just been made. */
gw_code record_note_sandbox(struct task_record *record, const char *id, bool is_new,
                            gw_error *error);
/* Comes before any prompt, so that it is known even if the sandbox goes. */
gw_code record_note_prompt(struct task_record *record, gw_error *error);
gw_code record_note_guest(struct task_record *record, const char *host, const char *id,
                          gw_error *error);
/* Flushes the file at `patch_path` first, if there is one. */
gw_code record_save_result(struct task_record *record, const struct buf *json, gw_error *error);
/* Copies the saved patch to `path`. GW_ERR_NOT_FOUND if there is none. */
gw_code record_copy_patch(const struct task_record *record, const char *path, gw_error *error);

/* Lists the names of the settings that differ. Both are as plan_put_digests() writes them. */
void settings_list_changes(struct buf *names, struct json saved, const struct buf *settings);

/* Empties the folder, which stays locked. */
gw_code record_clear(struct task_record *record, gw_error *error);
/* An empty folder is removed. */
void record_close(struct task_record *record);

#endif
