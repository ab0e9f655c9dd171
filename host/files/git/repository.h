/* The git repositories on this machine that a tree lies in or holds. They are only ever read, and
 * without git. Each struct starts zeroed, and owns its memory. */
#ifndef HOST_FILES_GIT_REPOSITORY_H
#define HOST_FILES_GIT_REPOSITORY_H

#include "host/files/git/config.h"
#include "host/files/manifest.h"
#include "protocol/disk/git.h"

/* An empty file in a .git that a push made, by which a later copy tells it from the user's own. */
#define GIT_COPY_MARK "made-by-gangway"

struct repository {
    struct buf path;    /* of its top, from that of the tree */
    char *own, *common; /* as git_locate() has them, but real; NULL if .git leads to none */
    struct git_index index;
};

/* Parents come before what is in them. */
struct repositories {
    struct repository *items;
    size_t count;
};

/* Finds a repository in each directory of `files`, a scan of `top`, that holds a .git. */
bool repositories_find(struct repositories *found, const char *top, const struct manifest *files,
                       struct fault *fault);
void repositories_free(struct repositories *repositories);
/* True if the nearest repository above `path` tracks it, or something in it. */
bool repositories_track(const struct repositories *repositories, const char *path);

/* Adds the rules that no .gitignore holds, from core.excludesFile and info/exclude, for the
 * directory at `path` from `top`. It serves as a walk's `user_rules`. */
bool user_rules(const char *top, const char *path, struct buf *lines, struct fault *fault);
/* lineage_find(), with the user's own rules first. Those hold outside a repository too. */
bool lineage_find_for_user(struct lineage *lineage, const char *directory, struct fault *fault);
/* True if the directory counts as a part of the repository above it. One that holds the home
 * directory is for its dotfiles, and not of the projects there. */
bool lineage_is_of_part(const struct lineage *lineage);

#endif
