/* A batch's folder, as the page reads it: the table of its attempts, and each one's patch. It
 * changes nothing there. The caller owns the struct, and what it passes in must outlive it. */
#ifndef HOST_INSPECTOR_BATCH_FOLDER_H
#define HOST_INSPECTOR_BATCH_FOLDER_H

#include <gangway.h>

#include "protocol/base/buf.h"
#include "protocol/base/list.h"

#define ATTEMPT_RECORDING "run.gwr"
#define ATTEMPT_PATCH     "changes.patch"

struct batch_folder {
    const char *path;
    const char *const *secrets;
    gw_provider *provider; /* of the running attempts' sandboxes; only serving needs one */
    gw_batch *batch;
    int fd;
    gw_masker *masker;
    char *real_path;
    struct list runs; /* those that are open; see runs.h */
};

/* Close it whatever happens. */
gw_code batch_folder_open(struct batch_folder *folder, const char *path, const char *const *secrets,
                          gw_error *error);
void batch_folder_close(struct batch_folder *folder);

/* Reads the news, and appends the object that page/batch/attempts.js describes. */
gw_code batch_folder_put_table(struct batch_folder *folder, struct buf *out, gw_error *error);

/* Reads the news, and finds the attempt "ID/NUMBER". It holds until the news is read again. */
gw_code batch_folder_find(struct batch_folder *folder, const char *name, const gw_attempt **attempt,
                          gw_error *error);
/* The path of one of its files, for free(). NULL if memory ran out. */
char *batch_folder_file(const struct batch_folder *folder, const gw_attempt *attempt,
                        const char *file);
/* Appends its patch as a diff (gangway/debug.h), which may only say why there is none. */
gw_code batch_folder_put_patch(const struct batch_folder *folder, const gw_attempt *attempt,
                               struct buf *out, gw_error *error);

static inline bool attempt_is_done(const gw_attempt *attempt)
{
    return attempt->state >= GW_ATTEMPT_PASSED;
}

#endif
