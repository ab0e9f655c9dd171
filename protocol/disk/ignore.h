/* Patterns as in .gitignore, kept as a stack: later rules win. No I/O.
 * A zeroed set is empty and ready, and owns copies of its patterns. */
#ifndef PROTOCOL_DISK_IGNORE_H
#define PROTOCOL_DISK_IGNORE_H

#include "protocol/base/buf.h"

struct ignore {
    struct buf rules;    /* struct rule, side by side */
    struct buf patterns; /* their text */
};

void ignore_free(struct ignore *ignore);
/* Adds a pattern for each line. They will be given only paths whose first `base` bytes are their
 * own directory and a slash. False when out of memory. */
bool ignore_add(struct ignore *ignore, const char *lines, size_t base);
size_t ignore_count(const struct ignore *ignore);
/* Drops all but the first `count` rules. */
void ignore_truncate(struct ignore *ignore, size_t count);

/* The verdict of the rules from number `first` on. It does not look at the path's parents. */
bool ignore_matches(const struct ignore *ignore, size_t first, const char *path, bool is_directory);

/* Adds lines that leave out each name at the top below which none of `lines` can match. */
void ignore_fence(const char *lines, struct buf *out);

/* Rewrites the lines of a file that lies `depth` directories down, so that from the top they mean
 * the same for all below that file. */
void ignore_lift(const char *lines, size_t depth, struct buf *out);

#endif
