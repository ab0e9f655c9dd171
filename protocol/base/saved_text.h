/* Text files as editors and shells save them, on Windows too. */
#ifndef PROTOCOL_BASE_SAVED_TEXT_H
#define PROTOCOL_BASE_SAVED_TEXT_H

#include "protocol/base/buf.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Fills the empty `out` with UTF-8 that has \n for line ends and no byte-order mark. It takes
 * UTF-16 that has such a mark. False if the bytes are not text, or if `out` has failed. */
bool saved_text_decode(struct buf *out, const char *bytes, size_t len);

#endif
