/* A file that is written out of sight and then put in place in one step.
 *
 * Where the file system allows (O_TMPFILE) a draft has no name, so nothing is left if the process
 * is killed. Elsewhere, and for an instant when it replaces a file, it has a temporary name beside
 * its target. The caller owns the draft, and closes it whatever happens. */
#ifndef PROTOCOL_DISK_DRAFT_H
#define PROTOCOL_DISK_DRAFT_H

#include <stdio.h>
#include <sys/stat.h>

#include "protocol/base/fault.h"

/* What a run of drafts shares. A zeroed one is ready. */
struct drafting {
    /* Optional. Hears of each temporary name, and of the target beside which it will stand, before
     * it exists: a later process can then remove what a killed one left. */
    void (*announce)(struct drafting *drafting, const char *beside, const char *name);
    enum { UNNAMED_UNTRIED, UNNAMED_POSSIBLE, UNNAMED_IMPOSSIBLE } unnamed;
};

enum draft_flag {
    DRAFT_FOLLOW = 1,    /* write through a symlink, instead of replacing it */
    DRAFT_EXCLUSIVE = 2, /* replace nothing */
    DRAFT_EXACT = 4,     /* make no parents, and have `mode` even in place of another file */
};

#define DRAFT_MODE_DEFAULT UINT32_MAX /* 0666 less the umask */

struct draft {
    int fd;          /* write here */
    struct buf path; /* of the target, from the working directory */

    /* private */
    struct drafting *drafting;
    int directory;
    size_t name_at;       /* where the part that is relative to `directory` starts */
    struct buf temporary; /* relative to `directory`; empty while the draft has no name */
    const char *link_to;  /* NULL unless it is a symlink */
    uint32_t mode;
    unsigned flags;
};

/* Begins a file as cp would write it: makes the parents, and keeps the mode and owner of a file
 * that exists, which must be regular and writable. `mode` is for a new one. */
bool draft_open(struct draft *draft, struct drafting *drafting, const char *path, uint32_t mode,
                unsigned flags, struct fault *fault);
/* Begins a file with exactly `mode`, named like the end of `path`, in the open directory that holds
 * it. It will replace whatever has that name, and keep that owner if it may. */
bool draft_open_in(struct draft *draft, struct drafting *drafting, int directory, const char *path,
                   uint32_t mode, struct fault *fault);
/* A stream onto `fd`, to be closed before the commit. NULL with errno set. */
FILE *draft_stream(const struct draft *draft);
/* `mtime` may be NULL. */
bool draft_commit(struct draft *draft, const struct timespec *mtime, struct fault *fault);
/* Leaves the target alone, and takes its name with `suffix` after it, if that is free. */
bool draft_commit_beside(struct draft *draft, const char *suffix, struct fault *fault);
void draft_close(struct draft *draft);

/* Puts a whole file at `path`, in a directory that exists. If `durable`, it is then on the disk. */
bool replace_file(const char *path, const void *data, size_t len, mode_t mode, bool durable,
                  struct fault *fault);

/* Replaces a name with a symlink in one step. `directory` and `path` are as for draft_open_in().
 * A failure leaves its cause in errno. */
bool draft_symlink(struct drafting *drafting, int directory, const char *path, const char *target);

bool is_draft_name(const char *name);
/* Removes a draft whose process is gone. */
void draft_remove_if_stale(int directory, const char *name);

#endif
