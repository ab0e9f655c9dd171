#include "protocol/base/sha256.h"

#include <string.h>

#if defined(__x86_64__) && defined(__linux__)
#define MAY_HAVE_SHA_INSTRUCTIONS
#include <cpuid.h>
#include <immintrin.h>
#include <stdatomic.h>
#endif

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t x, int by)
{
    return x >> by | x << (32 - by);
}

static void expand(const uint8_t *block, uint32_t w[64])
{
    for (size_t i = 0; i < 16; i++)
        w[i] = load_u32(block + 4 * i);
    for (size_t i = 16; i < 64; i++) {
        uint32_t s0 = rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3;
        uint32_t s1 = rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + s0 + w[i - 7] + s1;
    }
}

void sha256_block_portable(uint32_t state[8], const uint8_t *block)
{
    uint32_t w[64];
    expand(block, w);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (size_t i = 0; i < 64; i++) {
        uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                      round_constants[i] + w[i];
        uint32_t t2 =
            (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

#ifdef MAY_HAVE_SHA_INSTRUCTIONS
/* To ask the processor is slow in a virtual machine. */
static bool has_sha_instructions(void)
{
    static atomic_int known = -1;
    unsigned a, b, c, d;
    if (known < 0)
        known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_SHA);
    return known;
}

/* The instructions want the state as its words ABEF and CDGH, and do two rounds each. */
__attribute__((target("sha,ssse3"))) static void block_by_instructions(uint32_t state[8],
                                                                       const uint8_t *block)
{
    enum { SWAP_PAIRS = 0xB1, UPPER_HALF = 0x0E };
    const __m128i big_endian = _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203);
    __m128i *halves = (void *)state, w[4];
    __m128i abcd = _mm_loadu_si128(halves), efgh = _mm_loadu_si128(halves + 1);
    __m128i abef = _mm_shuffle_epi32(_mm_unpacklo_epi64(efgh, abcd), SWAP_PAIRS);
    __m128i cdgh = _mm_shuffle_epi32(_mm_unpackhi_epi64(efgh, abcd), SWAP_PAIRS);
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++) {
        __m128i *words = &w[i % 4];
        if (i < 4) {
            *words = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(block + 16 * i)), big_endian);
        } else {
            __m128i last = w[(i + 3) % 4], seven_back = _mm_alignr_epi8(last, w[(i + 2) % 4], 4);
            *words = _mm_add_epi32(_mm_sha256msg1_epu32(*words, w[(i + 1) % 4]), seven_back);
            *words = _mm_sha256msg2_epu32(*words, last);
        }
        __m128i sums =
            _mm_add_epi32(*words, _mm_loadu_si128((const void *)&round_constants[4 * i]));
        cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sums);
        abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(sums, UPPER_HALF));
    }
    abef = _mm_shuffle_epi32(abef, SWAP_PAIRS);
    cdgh = _mm_shuffle_epi32(cdgh, SWAP_PAIRS);
    _mm_storeu_si128(halves, _mm_add_epi32(abcd, _mm_unpackhi_epi64(abef, cdgh)));
    _mm_storeu_si128(halves + 1, _mm_add_epi32(efgh, _mm_unpacklo_epi64(abef, cdgh)));
}
#endif

static void compress(uint32_t state[8], const uint8_t *block)
{
#ifdef MAY_HAVE_SHA_INSTRUCTIONS
    if (has_sha_instructions()) {
        block_by_instructions(state, block);
        return;
    }
#endif
    sha256_block_portable(state, block);
}

void sha256_init(struct sha256 *hash)
{
    *hash = (struct sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                      0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

void sha256_add(struct sha256 *hash, const void *data, size_t len)
{
    for (const uint8_t *p = data; len > 0;) {
        size_t held = hash->len % sizeof hash->block;
        size_t taken = min_u64(len, sizeof hash->block - held);
        memcpy(hash->block + held, p, taken);
        if (held + taken == sizeof hash->block)
            compress(hash->state, hash->block);
        hash->len += taken;
        p += taken;
        len -= taken;
    }
}

void sha256_finish(struct sha256 *hash, uint8_t digest[SHA256_LEN])
{
    static const uint8_t padding[64] = {0x80};
    uint8_t bits[8];
    store_u64(bits, hash->len * 8);
    sha256_add(hash, padding, 64 - (hash->len + sizeof bits) % 64);
    sha256_add(hash, bits, sizeof bits);
    for (size_t i = 0; i < 8; i++)
        store_u32(digest + 4 * i, hash->state[i]);
}

void sha256_of(const void *data, size_t len, uint8_t digest[SHA256_LEN])
{
    struct sha256 hash;
    sha256_init(&hash);
    sha256_add(&hash, data, len);
    sha256_finish(&hash, digest);
}

bool sha256_equal(const uint8_t a[SHA256_LEN], const uint8_t b[SHA256_LEN])
{
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < SHA256_LEN; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}
