/* One name in a tree, as it travels in a piece, and the rules for such names.
 * An entry borrows its strings: one that was read holds until the next piece is. */
#ifndef PROTOCOL_DISK_ENTRY_H
#define PROTOCOL_DISK_ENTRY_H

#include <sys/stat.h>

#include "protocol/disk/channel.h"

#define ENTRY_PATH_MAX   (16 * KIB)
#define ENTRY_TARGET_MAX (4 * KIB)
#define MODE_BITS        07777

/* Wire values, which gw_file_type shares. */
enum entry_type { ENTRY_MISSING, ENTRY_FILE, ENTRY_DIRECTORY, ENTRY_SYMLINK, ENTRY_OTHER };

/* Wire values: what the receiver of an entry is to do, or what a watch saw. */
enum entry_action {
    ACTION_NONE,
    ACTION_MAKE,   /* a file's content follows */
    ACTION_SETTLE, /* set the mode and mtime of what is there */
    ACTION_REMOVE,
    ACTION_PRUNE, /* remove a directory, unless it still holds something */
    ACTION_OVERFLOW,
};

struct entry {
    const char *path;      /* from the top of the tree, which itself is "" */
    const char *target;    /* of a symlink, else "" */
    const uint8_t *digest; /* the SHA-256 of a file's content, or NULL */
    enum entry_action action;
    enum entry_type type;
    uint32_t mode;
    uint32_t mtime_ns;
    int64_t mtime;
    uint64_t size;  /* of a file, else 0 */
    uint64_t ctime; /* in nanoseconds; it shows a change that put the mtime back */
};

enum entry_type entry_type_of(mode_t mode);
const char *entry_type_name(enum entry_type type);
struct entry entry_of(const char *path, const struct stat *status);

bool entry_write(struct channel *channel, const struct entry *entry);
/* Refuses a path that could lead out of its tree. At the end of a list, entry->path is NULL. */
bool entry_read(struct channel *channel, struct entry *entry);

/* The order of a walk: by bytes, but with a directory's contents straight after it. */
int path_compare(const char *a, const char *b);
/* True if `path` lies somewhere below `directory`. */
bool path_is_below(const char *path, const char *directory);
/* The part after the last slash. */
const char *path_name(const char *path);
/* Appends `name`, after a slash if one is needed. */
bool path_append(struct buf *path, const char *name);

#endif
