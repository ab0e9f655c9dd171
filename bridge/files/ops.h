/* The bridge's file operations; docs/internals/protocol-files.md describes them. */
#ifndef BRIDGE_FILES_OPS_H
#define BRIDGE_FILES_OPS_H

#include "bridge/clients/rpc.h"

extern const struct op file_ops[];

/* Removes the temporary files that a killed bridge left. Call once the state directory is ours. */
void files_start(void);

#endif
