/* Files in a sandbox: single operations, streams, watches, whole trees, and pushed projects.
 *
 * Paths are bytes. A relative one starts at gw_view_directory(), or on the host at the process's
 * working directory. GW_ERR_NOT_FOUND, GW_ERR_NOT_ALLOWED and GW_ERR_DISK_FULL name the path. Every
 * transfer is checked, survives a lost link, and uses the same memory whatever a file's size.
 * The caller owns each handle, and closes it before its client. */
#ifndef GANGWAY_FILES_H
#define GANGWAY_FILES_H

#include "client.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Names ---- */

typedef enum gw_file_type {
    GW_FILE_REGULAR = 1,
    GW_FILE_DIRECTORY = 2,
    GW_FILE_SYMLINK = 3,
    GW_FILE_OTHER = 4 /* a FIFO, a socket or a device */
} gw_file_type;

/* A stable name: "file", "directory", "symlink" or "other". */
const char *gw_file_type_name(gw_file_type type);

typedef struct gw_file_info {
    const char *name;   /* in a listing the entry's name, else the path that was asked about */
    const char *target; /* of a symlink, or NULL */
    gw_file_type type;
    uint32_t mode; /* the twelve permission bits */
    uint32_t uid, gid;
    uint64_t size;
    int64_t mtime; /* seconds since 1970 */
    uint32_t mtime_ns;
} gw_file_info;

#define GW_STAT_FOLLOW 0x1u /* describe what a symlink leads to */

/* Describes what is at a path. GW_ERR_NOT_FOUND if there is nothing. */
gw_code gw_file_stat(gw_view *view, const char *path, uint32_t flags, gw_file_info **info,
                     gw_error *error);
void gw_file_info_free(gw_file_info *info);

/* Makes a directory and its parents. It is no failure if the directory exists. */
gw_code gw_file_mkdir(gw_view *view, const char *path, gw_error *error);

#define GW_MOVE_INTO       0x1u /* if `to` is a directory, move into it, as mv does */
#define GW_MOVE_NO_REPLACE 0x2u /* GW_ERR_EXISTS if the new name is taken */

/* Makes the parents of `to`. Between file systems it copies, and then removes. */
gw_code gw_file_move(gw_view *view, const char *from, const char *to, uint32_t flags,
                     gw_error *error);

#define GW_REMOVE_RECURSIVE  0x1u /* a directory with all that is in it; follows no symlink */
#define GW_REMOVE_MISSING_OK 0x2u

/* Removes a file, a symlink or an empty directory. */
gw_code gw_file_remove(gw_view *view, const char *path, uint32_t flags, gw_error *error);
gw_code gw_file_chmod(gw_view *view, const char *path, uint32_t mode, gw_error *error);
/* Makes `path`, and its parents, as a symlink to `target`. */
gw_code gw_file_symlink(gw_view *view, const char *target, const char *path, gw_error *error);

/* A directory's entries, in no particular order, fetched a page at a time. */
typedef struct gw_listing gw_listing;

gw_code gw_listing_open(gw_view *view, const char *path, gw_listing **listing, gw_error *error);
/* The entry holds until the next call. GW_END follows the last. */
gw_code gw_listing_next(gw_listing *listing, const gw_file_info **info, int timeout_ms,
                        gw_error *error);
void gw_listing_close(gw_listing *listing);

/* ---- Reading ---- */

/* A range of bytes or of lines, not both. What lies past the end of the file is left out. */
typedef struct gw_read_options {
    size_t size;
    uint64_t offset, length;         /* a length of 0 means all the rest */
    uint64_t first_line, line_count; /* the first line is 1; a count of 0 means all the rest */
    uint64_t max_size; /* gw_file_read() fails with GW_ERR_LIMIT beyond this; default 256 MiB */
} gw_read_options;

/* Reads a regular file into memory. *data has a NUL after it, and is the caller's to free(). */
gw_code gw_file_read(gw_view *view, const char *path, const gw_read_options *options, char **data,
                     size_t *len, gw_error *error);

typedef struct gw_reader gw_reader;

/* Does not wait: gw_reader_next() reports a file that cannot be read. */
gw_code gw_reader_open(gw_view *view, const char *path, const gw_read_options *options,
                       gw_reader **reader, gw_error *error);
/* The next bytes, which hold until the next call. GW_END follows the last. */
gw_code gw_reader_next(gw_reader *reader, const void **data, size_t *len, int timeout_ms,
                       gw_error *error);
void gw_reader_close(gw_reader *reader);

/* ---- Writing ----
 *
 * The file holds its old content until all of the new has arrived. A write makes the parents,
 * follows a symlink, and keeps the mode and owner of a file that exists. */

#define GW_WRITE_APPEND    0x1u /* a bridge that is killed in the last step can leave a part */
#define GW_WRITE_EXCLUSIVE 0x2u /* GW_ERR_EXISTS if there is such a file */

typedef struct gw_write_options {
    size_t size;
    uint32_t mode; /* of a new file; default 0666 less the bridge's umask */
    uint32_t flags;
} gw_write_options;

/* Writes a whole file from memory, or appends to it. */
gw_code gw_file_write(gw_view *view, const char *path, const gw_write_options *options,
                      const void *data, size_t len, gw_error *error);

typedef struct gw_writer gw_writer;

/* Does not wait: a later call reports a file that cannot be written. */
gw_code gw_writer_open(gw_view *view, const char *path, const gw_write_options *options,
                       gw_writer **writer, gw_error *error);
/* After a failure here, even a cancel, the writer can only be closed. */
gw_code gw_writer_write(gw_writer *writer, const void *data, size_t len, gw_error *error);
/* How much gw_writer_write() would take without waiting. */
size_t gw_writer_room(const gw_writer *writer);
/* Ends the content, and waits until the file is in place. Call it again after GW_AGAIN. */
gw_code gw_writer_commit(gw_writer *writer, int timeout_ms, gw_error *error);
/* Without a commit, the file stays as it was. */
void gw_writer_close(gw_writer *writer);

/* ---- Changes ---- */

/* Later releases may add kinds: skip those that you do not know. */
typedef enum gw_change_kind {
    GW_CHANGE_ADDED = 1,
    GW_CHANGE_CHANGED = 2,
    GW_CHANGE_REMOVED = 3,
    GW_CHANGE_SKIPPED = 4,  /* trees: a FIFO, a socket or a device, which is not copied */
    GW_CHANGE_CONFLICT = 5, /* pulls and syncs: it was changed on both sides */
    GW_CHANGE_OVERFLOW = 6, /* watches: changes under `path` were missed, so look afresh */
    GW_CHANGE_GUARDED = 7   /* gw_sync_pull(): the host might run it unasked */
} gw_change_kind;

/* A stable name such as "added". */
const char *gw_change_kind_name(gw_change_kind kind);

typedef struct gw_change {
    gw_change_kind kind;
    bool is_directory;
    const char *path; /* from the top of the tree, which itself is "" */
} gw_change;

typedef struct gw_watch_options {
    size_t size;
    const char *const *exclude; /* patterns as in .gitignore; ends in NULL */
} gw_watch_options;

/* Watches a file, or a directory and all below it. A rename is a removal and an addition. */
typedef struct gw_watch gw_watch;

/* Returns once every later change will be seen. */
gw_code gw_watch_open(gw_view *view, const char *path, const gw_watch_options *options,
                      gw_watch **watch, gw_error *error);
/* The change holds until the next call. GW_END follows the removal of a watched directory. */
gw_code gw_watch_next(gw_watch *watch, const gw_change **change, int timeout_ms, gw_error *error);
void gw_watch_close(gw_watch *watch);

/* ---- Copying between the host and a sandbox ----
 *
 * Trees keep modes, mtimes, empty directories and symlinks. Each file appears whole or not at all.
 * A download never writes outside its target. core.h has the rules for callbacks. */

typedef struct gw_progress {
    uint64_t files, total_files;
    uint64_t bytes, total_bytes;
} gw_progress;

#define GW_COPY_RECURSIVE 0x01u /* a directory may be copied */
#define GW_COPY_SYNC      0x02u /* make `to` mirror the contents of `from`, sending what differs */
#define GW_COPY_DELETE    0x04u /* with SYNC: remove what `from` lacks, unless it is excluded */
#define GW_COPY_GITIGNORE 0x08u /* exclude what git would ignore */
#define GW_COPY_DRY_RUN   0x10u /* report the changes, and make none */
#define GW_COPY_ASIDE     0x20u /* for gw_push(): the project does not become the latest */

typedef struct gw_copy_options {
    size_t size;
    const char *const *exclude; /* patterns as in .gitignore; ends in NULL */
    void (*on_change)(void *user, const gw_change *change); /* before the change is made */
    void (*on_progress)(void *user, const gw_progress *progress);
    void *user;
    uint64_t flags;
    /* Patterns that are taken though git ignores them, also below an ignored directory. `exclude`
     * beats them. Ends in NULL. */
    const char *const *include;
    /* For gw_push(): paths on the host that hold secrets. They are left out, with a note in the
     * log, unless git tracks them or `include` names them. Ends in NULL. */
    const char *const *private_files;
} gw_copy_options;

/* Without GW_COPY_SYNC these treat `to` as cp does: if it is a directory, the copy goes inside. */
gw_code gw_upload(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                  gw_error *error);
gw_code gw_download(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                    gw_error *error);

/* ---- Pushing a project; gangway/project.h takes the result out ---- */

typedef struct gw_project gw_project;

/* Copies the host's directory `from`, without what git ignores, to the new directory `to`, and
 * records what it held. A NULL `to` picks a free name like that of `from`. Of the
 * flags, only GW_COPY_ASIDE applies.
 *
 * Each repository goes as one that stands alone, without credentials or hooks. If `from` is a part
 * of one, `to` becomes a symlink into TO.repo, which holds that repository and the instructions
 * above `from`. The loop's log hears of what was kept back. After a push that was cut short, remove
 * `to` and push again.
 *
 * `from` may be a git URL too, with or without #REF. That is cloned on the host, whose credentials
 * stay there, and only REF and its ancestors go. */
gw_code gw_push(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                gw_project **project, gw_error *error);
/* True if `source` names no file on the host, and has the form SCHEME://..., HOST:PATH or
 * FOLDER#REF. It may hold a password, so do not show it. */
bool gw_is_git_url(const char *source);

#ifdef __cplusplus
}
#endif

#include "project.h"

#endif
