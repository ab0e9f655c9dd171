/* Turns a patch of git's, of any size, into the members of a diff (gangway/debug.h): each file
 * with its counts, and its lines as far as there is room, with secrets masked. Binary content is
 * dropped. No I/O, and the patch is not trusted. The caller owns the struct and what it puts in. */
#ifndef HOST_DEBUG_DIFFS_ABRIDGE_H
#define HOST_DEBUG_DIFFS_ABRIDGE_H

#include <gangway.h>

#include "protocol/base/buf.h"

#define FILE_LINES_MAX (256 * KIB) /* of one file's lines */
#define DIFF_LINES_MAX (2 * MIB)   /* of JSON, past which files are listed without their lines */
#define DIFF_MAX       (3 * MIB)   /* past which they are only counted */
#define DIFF_FILES_MAX 2000
#define PATCH_READ_MAX (256 * MIB)

struct abridged_file {
    const char *status; /* NULL before the first file */
    struct buf path, old_path;
    char old_mode[sizeof "100644"], mode[sizeof "100644"];
    struct buf signs,
        lines; /* apart, so that a secret which is wrapped over lines is still whole */
    uint64_t added, removed;
    bool is_binary, has_hunks, is_cut;
};

struct abridger {
    const gw_masker *masker;
    struct buf *out;
    size_t start;    /* of this diff in `out` */
    struct buf line; /* or the start of it, if it is too long to show */
    struct abridged_file file;
    uint64_t read, listed, unlisted, added, removed;
};

/* `out` has an object open. */
void abridge_begin(struct abridger *abridger, const gw_masker *masker, struct buf *out);
/* A gw_sink_fn. It stops when memory runs out, and at PATCH_READ_MAX. */
bool abridge_more(void *abridger, const void *data, size_t len);
bool abridge_has_enough(const struct abridger *abridger);
/* Frees the abridger. `out` has failed if memory ran out. */
void abridge_end(struct abridger *abridger);

#endif
