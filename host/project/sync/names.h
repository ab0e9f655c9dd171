/* The names of files that a machine runs unasked, in every spelling that a file system may take for
 * them. No I/O. Callers own everything. */
#ifndef HOST_PROJECT_SYNC_NAMES_H
#define HOST_PROJECT_SYNC_NAMES_H

#include "protocol/disk/ignore.h"

/* Patterns as in .gitignore, for folded paths. */

/* Settings, tasks and hooks. */
extern const char guarded_names[];
/* Installed programs, whose symlinks lead to ordinary sources. */
extern const char installed_names[];
/* The directories that only some guarded names lie in. */
extern const char way_names[];

/* Appends `path` in lower case, and without what macOS or Windows overlook in a name. It keeps its
 * slashes. */
bool fold_path(struct buf *out, const char *path);

/* Patterns that can also say "no". Starts zeroed; free `rules`. */
struct opinions {
    struct ignore rules;
};

enum opinion { OPINION_NO, OPINION_NONE, OPINION_YES };

/* For paths whose first `base` bytes are the patterns' own directory and a slash. */
bool opinions_read(struct opinions *opinions, const char *lines, size_t base);
/* On the path alone, whatever they say of its parents. */
enum opinion opinion_on(const struct opinions *opinions, const char *path, bool is_directory);
/* How many names of the path lead to the first that they say yes to, unless they say no to one
 * below it; else 0. */
size_t opinions_reach(const struct opinions *opinions, const char *path, bool is_directory);

#endif
