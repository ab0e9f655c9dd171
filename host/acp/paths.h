/* One folder under two names, the editor's and the sandbox's, and paths turned from one into the
 * other. Nothing here looks at a disk, or owns anything. */
#ifndef HOST_ACP_PATHS_H
#define HOST_ACP_PATHS_H

#include "protocol/base/buf.h"

/* Both are absolute, and have no slash at their end, so that the root is "". */
struct path_map {
    const char *from, *to;
};

/* Appends the other name of a path, which may be relative to the folder. False, with nothing
 * appended, if it does not lie in there. */
bool map_path(struct path_map map, const char *path, struct buf *out);
/* Appends `text`, with the other name wherever it names the folder. */
void map_text(struct path_map map, const char *text, size_t len, struct buf *out);
/* The same for a text that comes in pieces. It stops where the folder's name may be cut in two, and
 * returns how much it took. `before` is the character ahead of `text`, or NUL. */
size_t map_piece(struct path_map map, char before, const char *text, size_t len, struct buf *out);

#endif
