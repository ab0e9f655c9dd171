/* CRC-32C (Castagnoli), which guards records and transfers. It keeps no state of its own. */
#ifndef PROTOCOL_BASE_CRC32C_H
#define PROTOCOL_BASE_CRC32C_H

#include "protocol/base/base.h"

/* Continues `crc`, which is 0 at the start, over `data`. */
uint32_t crc32c(uint32_t crc, const void *data, size_t len);
/* The same without the processor's help. */
uint32_t crc32c_portable(uint32_t crc, const void *data, size_t len);

#endif
