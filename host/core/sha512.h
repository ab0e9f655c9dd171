/* SHA-512 (FIPS 180-4), by which npm names a package's content. The caller owns the state. */
#ifndef HOST_CORE_SHA512_H
#define HOST_CORE_SHA512_H

#include "protocol/base/base.h"

#define SHA512_LEN 64

struct sha512 {
    uint64_t state[8];
    uint64_t len;
    uint8_t block[128];
};

void sha512_init(struct sha512 *hash);
void sha512_add(struct sha512 *hash, const void *data, size_t len);
void sha512_finish(struct sha512 *hash, uint8_t digest[SHA512_LEN]);

#endif
