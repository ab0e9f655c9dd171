/* The bridge's file operations. */
#ifndef BRIDGE_FILES_OPS_H
#define BRIDGE_FILES_OPS_H

#include "bridge/request.h"

extern const struct op file_ops[];

#endif
