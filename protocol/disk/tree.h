/* Reads and changes what lies below one directory, and nothing else. Every path is opened name by
 * name from the top, without following a symlink, so no sequence of entries can reach outside.
 * A tree owns its descriptors and buffers; close it whatever happens. */
#ifndef PROTOCOL_DISK_TREE_H
#define PROTOCOL_DISK_TREE_H

#include "protocol/base/sha256.h"
#include "protocol/disk/draft.h"
#include "protocol/disk/entry.h"

enum tree_flag {
    TREE_CREATE = 1,    /* make the top, and its parents, if need be */
    TREE_NO_FOLLOW = 2, /* the top itself may not be a symlink */
    TREE_NO_SETUID = 4, /* files lose the setuid and setgid bits */
};

/* Is asked at the last moment, after any content has come, whether what is present may be replaced
 * or removed. It sets the fault to refuse. */
struct tree_guard {
    bool (*consents)(struct tree_guard *guard, const struct entry *present, struct fault *fault);
    /* Optional. Is shown each file that has come, before it takes its place. */
    bool (*accepts)(struct tree_guard *guard, const struct entry *entry, int fd);
};

struct tree {
    struct channel *channel; /* carries the content, and takes the fault */
    struct drafting *drafting;
    struct tree_guard *guard; /* optional; set it after tree_open() */
    unsigned flags;
    int top;
    bool made_top; /* one that was there before keeps its mode and mtime */

    struct buf shown; /* the top, and then the path in hand */
    size_t top_len;
    /* The directory that was used last, which is most often the one that is needed next. */
    int parent;
    struct buf parent_path;

    char target[ENTRY_TARGET_MAX];
    uint8_t digest[SHA256_LEN];
};

/* `drafting` may be NULL for a tree that is only read. */
bool tree_open(struct tree *tree, const char *top, unsigned flags, struct channel *channel,
               struct drafting *drafting);
void tree_close(struct tree *tree);

/* What is at `path` now, with its digest if it is a file. The entry holds until the next call. */
bool tree_describe(struct tree *tree, const char *path, struct entry *entry);
/* Sends a file's entry and content, or if it is no longer a file an entry that says it is missing.
 * *sent is that entry, with a digest if asked for, and holds until the next call. */
bool tree_send(struct tree *tree, const char *path, bool with_digest, struct entry *sent);

/* Does what the entry's action says. A file's content comes from the channel. */
bool tree_apply(struct tree *tree, const struct entry *entry);
/* Makes a file with the content of `source`. */
bool tree_copy_in(struct tree *tree, const struct entry *entry, int source);

#endif
