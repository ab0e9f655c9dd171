/* The one layout of what a project stores in the sandbox: checked pieces that hold a JSON header
 * with a version, and lists of entries in the order of a walk. What is read is not trusted.
 * Callers own everything. */
#ifndef HOST_PROJECT_FILE_H
#define HOST_PROJECT_FILE_H

#include "host/files/manifest.h"
#include "host/link/client.h"

#define PROJECT_FILE_ID_SIZE 17

/* Starts zeroed. */
struct project_file {
    struct json header;

    /* private */
    struct json_doc doc;
    struct buf text;
};

/* A short name for a file, made from any bytes. */
void project_file_id(const struct buf *key, char id[PROJECT_FILE_ID_SIZE]);

/* `members` are those of the header, but for its version. */
gw_code project_file_encode(const struct buf *members, const struct manifest *lists, size_t count,
                            struct buf *bytes, gw_error *error);
/* Writes it whole or not at all. `flags` are those of gw_write_options. */
gw_code project_file_save(gw_view *view, const char *path, uint32_t flags,
                          const struct buf *members, const struct manifest *lists, size_t count,
                          gw_error *error);

/* Reads the header and the first `count` lists. Free them all, whatever happens. */
gw_code project_file_load(gw_view *view, const char *path, struct project_file *record,
                          struct manifest *lists, size_t count, gw_error *error);
void project_file_free(struct project_file *record);
gw_code project_file_damaged(const char *path, gw_error *error);

/* When it was written, in nanoseconds by the sandbox's clock; 0 if it has gone. */
gw_code project_file_time(gw_view *view, const char *path, uint64_t *time, gw_error *error);

#endif
