/* Finding out what a run is doing, and keeping the evidence: the diagnosis of a job, recordings,
 * and the masking of secrets. All of it works with an observer's token, and none of it disturbs the
 * run. The caller owns each handle and diagnosis.
 *
 * Wherever there are `secrets`, they are a list of values that ends in NULL, or NULL for none. */
#ifndef GANGWAY_DEBUG_H
#define GANGWAY_DEBUG_H

#include "job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Why is it stuck? ---- */

typedef struct gw_process {
    int64_t pid, parent;
    unsigned depth;      /* in the tree, from 0 */
    const char *state;   /* Linux's letter, such as "R", "S" or "T" */
    const char *command; /* perhaps cut short */
    const char *waiting; /* for what, such as "stdin" or "child"; "" if that is not known */
    uint64_t age_ms, cpu_ms, rss_bytes;
    unsigned cpu_percent; /* of one core, while it was watched */
} gw_process;

/* One of the last things that happened. */
typedef struct gw_moment {
    uint64_t time_us;
    const char *type; /* the name of an event's type, or of a record's */
    const char *text; /* perhaps cut short */
} gw_moment;

/* Each string but `json` is one line, free of control codes, and none is NULL. */
typedef struct gw_diagnosis {
    const char *job;
    const char *session;  /* "" unless the job is an agent's */
    const char *cause;    /* a stable name such as "approval"; docs/reference/why.md lists them */
    const char *sentence; /* the answer */
    const char *advice;   /* what could be done about it, or "" */
    uint64_t time_us;     /* when this was so, by the sandbox's clock */
    size_t process_count, moment_count;
    const gw_process *const *processes; /* each is followed by its descendants */
    const gw_moment *const *moments;    /* oldest first */
    const char *json;                   /* all of the above, as one line */
} gw_diagnosis;

typedef struct gw_why_options {
    size_t size;
    const char *const *secrets;
    /* To tell a busy process from a waiting one, a live job is watched for this long: by default
     * 300 ms. */
    uint64_t watch_ms;
    /* The last diagnosis of the same job, made with the same secrets. The job is compared with that
     * and not watched, and its journal is read on from there. It is still the caller's to free. */
    gw_diagnosis *earlier;
} gw_why_options;

/* Says what a job is doing, or how it ended. `name` is a job or a session; NULL means the newest
 * session that is running, or else the newest such job, or else the one that ended last. */
gw_code gw_why(gw_client *client, const char *name, const gw_why_options *options,
               gw_diagnosis **diagnosis, gw_error *error);
void gw_diagnosis_free(gw_diagnosis *diagnosis);

/* ---- Recordings (docs/reference/recordings.md) ---- */

typedef struct gw_recording gw_recording;
/* One reader of one job of a recording. */
typedef struct gw_playback gw_playback;

typedef struct gw_save_options {
    size_t size;
    const char *const *secrets;
    const char *const *jobs; /* if not NULL, others are left out; it ends in NULL */
} gw_save_options;

/* Writes what is kept of a job, of all the jobs of a session, or with a NULL `name` of every job,
 * up to where each journal ends now, with a diagnosis of each and the diffs of their turns. `path`
 * is replaced only by a whole recording, with mode 0600; after a failure, the error says where the
 * part that came is. */
gw_code gw_save(gw_client *client, const char *name, const char *path,
                const gw_save_options *options, gw_error *error);

/* Checks the whole file, which may be hostile. One that is cut short or damaged opens with all the
 * records before that point, and says so in `damage`. */
gw_code gw_recording_open(const char *path, gw_recording **recording, gw_error *error);
/* Close its playbacks first. */
void gw_recording_close(gw_recording *recording);

typedef struct gw_recording_info {
    const gw_job_list *jobs; /* as they were described when they were saved */
    uint64_t saved_us;       /* since 1970, by the clock of the host that saved it */
    const char *damage;      /* NULL, or a sentence on what is missing */
} gw_recording_info;

/* It lives as long as the recording. */
const gw_recording_info *gw_recording_describe(const gw_recording *recording);
/* The diagnosis that was made as it was saved. `name` is as for gw_why(). */
gw_code gw_recording_why(const gw_recording *recording, const char *name, gw_diagnosis **diagnosis,
                         gw_error *error);

/* Starts at the job's first record that ends after `from`. */
gw_code gw_playback_open(const gw_recording *recording, const char *job, uint64_t from,
                         gw_playback **playback, gw_error *error);
/* Gives what an observer of the job got, offsets and gaps included, and then GW_END. The record
 * holds until the next call of this function. */
gw_code gw_playback_next(gw_playback *playback, const gw_record **record, gw_error *error);
void gw_playback_close(gw_playback *playback);

/* ---- Diffs, to be read rather than applied ---- */

/* These give lines of JSON, for free(), in the form and within the limits that
 * docs/reference/recordings.md describes: one for each turn, with its files and their changed
 * lines, or with the reason that it has none. Secrets are masked, and binary content is left out.
 */
typedef struct gw_diffs_options {
    size_t size;
    const char *const *secrets;
    uint64_t turn; /* only this one, unless it is 0 */
} gw_diffs_options;

/* The turns of a session, of one of its jobs, or with a NULL `name` of every session. The sandbox's
 * git compares the snapshots, so with an observer's token each session has only a problem. */
gw_code gw_diffs(gw_client *client, const char *name, const gw_diffs_options *options, char **lines,
                 gw_error *error);
/* The same, as they were when the recording was saved. */
gw_code gw_recording_diffs(const gw_recording *recording, const char *name,
                           const gw_diffs_options *options, char **lines, gw_error *error);
/* One such line for a file that gw_diff_save() wrote. */
gw_code gw_patch_diff(const char *path, const gw_diffs_options *options, char **line,
                      gw_error *error);

/* ---- Masking ---- */

/* Overwrites secrets with '*', byte for byte, so that every offset and length stays true and JSON
 * stays valid. It finds a secret as it is, JSON-escaped to any depth, percent-encoded or in base64,
 * and also when it is split across records or over an agent's deltas. Each line of a secret is one
 * of its own, and those of fewer than GW_SECRET_MIN bytes are ignored. Whatever has the form of
 * a well-known key is masked too, although it is not among the secrets. */
typedef struct gw_masker gw_masker;

#define GW_SECRET_MIN 8

/* `secrets` ends in NULL. */
gw_code gw_masker_new(const char *const *secrets, gw_masker **masker, gw_error *error);
void gw_masker_free(gw_masker *masker);

/* Takes a copy of a job's next record. One job may follow another. */
gw_code gw_masker_feed(gw_masker *masker, const gw_record *record, gw_error *error);
/* The next masked record, which holds until the next call of this function; NULL if there is none
 * yet. One that may end in the start of a secret is held back, with all that follow it. */
const gw_record *gw_masker_next(gw_masker *masker);
/* Lets gw_masker_next() give all that is held back. An exit record does this by itself; call it at
 * any other end, and when a live job falls silent. If the rest of a secret does come later it is
 * still masked, and fewer than GW_SECRET_MIN bytes of its start were shown. */
void gw_masker_flush(gw_masker *masker);

/* Masks a text that stands alone, such as a job's description, in place. */
void gw_masker_apply(const gw_masker *masker, char *text, size_t len);

/* Calls `found` for each secret among "NAME=value" strings that end in NULL: the values whose names
 * suggest one, and the passwords in URLs. A secret has no NUL after it. */
void gw_find_secrets(const char *const *variables,
                     void (*found)(void *user, const char *secret, size_t len), void *user);

#ifdef __cplusplus
}
#endif

#endif
