/* Reads git's list of tracked files: versions 2 to 4, whole, split or sparse, with either hash.
 * See gitformat-index(5). An index starts zeroed, and owns its memory. */
#ifndef PROTOCOL_DISK_GIT_INDEX_H
#define PROTOCOL_DISK_GIT_INDEX_H

#include "protocol/base/buf.h"

enum {
    GIT_STAT_LEN = 40,
    GIT_HASH_MAX = 32,
    GIT_FLAG_EXTENDED = 0x4000,
    GIT_FLAG_STAGE = 0x3000,
    GIT_FLAG_NAME_LEN = 0xFFF,
    GIT_FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

/* The fields are as on disk. What is absent there is zero. */
struct git_entry {
    uint8_t stat[GIT_STAT_LEN];
    uint8_t hash[GIT_HASH_MAX];
    uint8_t flags[4]; /* the usual ones, then the extended */
    char name[];
};

struct git_index {
    struct buf entries;
    struct buf offsets; /* size_t, into `entries`, in git's order */
    size_t hash_len;    /* 0 if there is no index, or none that can be read */
    bool is_sparse;     /* an entry may stand for a whole directory */
};

/* `git` is the open directory that holds the index. False when out of memory. */
bool git_index_read(int git, struct git_index *index);
void git_index_free(struct git_index *index);

size_t git_index_count(const struct git_index *index);
const struct git_entry *git_index_at(const struct git_index *index, size_t place);
/* True if `path` is tracked, or is a directory that holds something tracked. */
bool git_tracks(const struct git_index *index, const char *path);

#endif
