/* SHA-1, where another's format asks for it: the WebSocket handshake, and git's index. It guards
 * nothing, and owns nothing. */
#ifndef HOST_CORE_SHA1_H
#define HOST_CORE_SHA1_H

#include "protocol/base/base.h"

#define SHA1_LEN 20

void sha1_of(const void *data, size_t len, uint8_t digest[SHA1_LEN]);

#endif
