/* SHA-256 (FIPS 180-4), for tokens and content hashes. The caller owns the state. */
#ifndef PROTOCOL_BASE_SHA256_H
#define PROTOCOL_BASE_SHA256_H

#include "protocol/base/base.h"

#define SHA256_LEN     32
#define SHA256_HEX_LEN 64

struct sha256 {
    uint32_t state[8];
    uint64_t len;
    uint8_t block[64];
};

void sha256_init(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const void *data, size_t len);
void sha256_finish(struct sha256 *hash, uint8_t digest[SHA256_LEN]);

void sha256_of(const void *data, size_t len, uint8_t digest[SHA256_LEN]);
/* Adds 64 bytes to a state without the processor's help. */
void sha256_block_portable(uint32_t state[8], const uint8_t *block);
/* Takes the same time wherever the two differ. */
bool sha256_equal(const uint8_t a[SHA256_LEN], const uint8_t b[SHA256_LEN]);

#endif
