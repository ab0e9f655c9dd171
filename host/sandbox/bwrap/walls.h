/* A box's walls, as options for bubblewrap. The caller owns `argv`. */
#ifndef HOST_SANDBOX_BWRAP_WALLS_H
#define HOST_SANDBOX_BWRAP_WALLS_H

#include "host/sandbox/bwrap/mounts.h"

#define BIN_FOLDER "bin" /* in the saved folder; the box has it read-only */
#define BOX_BIN    BOX_OWN "/bin"
#define BOX_STATE  BOX_OWN "/state"

/* Makes the box's own folders in `folder`, its saved one, and appends the options. The box must
 * not be running: what it left behind is checked, since bubblewrap would follow a symlink. */
gw_code walls_put(struct string_list *argv, const gw_sandbox *sandbox, const char *folder,
                  gw_error *error);

#endif
