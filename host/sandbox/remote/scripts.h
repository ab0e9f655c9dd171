/* What runs in a remote box. These need only a POSIX shell and its basic tools: no /proc, and not
 * even /dev/null. Each function appends a script to the caller's buf. On the box there is:
 *
 *   ROOT/gangway-bridge-HASH    one for each version, shared by that user's sandboxes
 *   ROOT/NAME.TAG/              a sandbox's folder: gangway-bridge, state/, and perhaps work/,
 * home/
 */
#ifndef HOST_SANDBOX_REMOTE_SCRIPTS_H
#define HOST_SANDBOX_REMOTE_SCRIPTS_H

#include "host/sandbox/saved.h"

#define SCRIPT_EXIT_GONE 4 /* the sandbox's folder is not there, or is not ours */

/* Tells `system`, `machine`, `root`, `outside`, and the size of each bridge under its name. With no
 * `folder` it chooses a root and makes it. */
void script_survey(struct buf *out, const char *folder);
/* Copies what a script told under `name`, or else "". False if it does not fit. */
bool script_told(const struct buf *output, const char *name, char *value, size_t size);

/* Copies the other lines that it printed, as far as they fit on one. */
void script_complaints(const struct buf *output, char *words, size_t size);

struct remote_launch {
    const struct saved *saved;
    const char *directory; /* NULL for a scratch one */
    const char *bridge;    /* its name in the root */
    size_t upload_size;    /* if it is to be read from stdin */
    bool is_first, replaces;
    bool sheds_environment; /* the box's shell has this machine's variables */
};

/* Has the running bridge accept the token, or else launches one and tells `launched`. Prints the
 * bridge's report last. */
void script_launch(struct buf *out, const struct remote_launch *launch);
/* Runs `gangway-bridge VERB` on the sandbox's bridge. */
void script_control(struct buf *out, const char *folder, const char *verb);
/* Becomes `gangway-bridge connect --framed`. */
void script_connect(struct buf *out, const char *folder);
/* Stops the bridge, and removes the folder. */
void script_destroy(struct buf *out, const char *folder);

/* Whether a shell can export this "NAME=value". */
bool script_can_export(const char *variable);

#endif
