/* The names and limits that both ends of the wire agree on; docs/internals/protocol.md gives the
 * reasons. */
#ifndef PROTOCOL_WIRE_WIRE_H
#define PROTOCOL_WIRE_WIRE_H

#include "protocol/base/base.h"

#define COMPRESSION_NAME "zstd" /* in the hello, and in a request */

#define WIRE_VERSION     1
#define WIRE_PATH        "/gangway"
#define WIRE_SUBPROTOCOL "gangway.v1"

#define WIRE_ID_LEN 32 /* hex digits in the id of a client or of a bridge instance */
#define JOB_ID_MAX  64

#define MESSAGE_MAX       (4 * MIB)
#define MESSAGE_DEPTH_MAX 32
#define INPUT_LINE_MAX    (64 * MIB)

/* The size of a full frame. Larger ones hold up the other streams, so only the bridge sends any,
 * for bulk data and while it has memory to spare. */
#define FRAME_MAX (128 * KIB)

/* A new stream's sender may send this much unasked, so that small work takes one round trip. */
#define WINDOW_MIN (64 * KIB)
#define WINDOW_MAX (16 * MIB)

/* BOX_VARIABLEn=NAME=VALUE is how `gangway-bridge box` is given a variable for the inside. */
#define BOX_VARIABLE "GANGWAY_BOX_"

#endif
