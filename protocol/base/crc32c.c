#include "protocol/base/crc32c.h"

#include <string.h>

uint32_t crc32c_portable(uint32_t crc, const void *data, size_t len)
{
    static const uint32_t by_nibble[16] = {
        0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
        0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
        0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75,
    };
    const uint8_t *p = data;
    crc = ~crc;
    for (size_t i = 0; i < len; i++) {
        crc ^= p[i];
        crc = crc >> 4 ^ by_nibble[crc & 15];
        crc = crc >> 4 ^ by_nibble[crc & 15];
    }
    return ~crc;
}

#if defined(__x86_64__) && defined(__linux__)
#define POLYNOMIAL 0x82f63b78U
#define LANE       (8 * KIB)
#define PAST_LANE  0x28461564U /* x to the power of a lane's bits, modulo the polynomial */

/* What `state` would become after a lane of zeros. */
static uint32_t skip_lane(uint32_t state)
{
    uint32_t product = 0;
    for (uint32_t factor = PAST_LANE; state; state <<= 1) {
        product ^= factor & -(state >> 31);
        factor = factor >> 1 ^ (POLYNOMIAL & -(factor & 1));
    }
    return product;
}

__attribute__((target("sse4.2"))) static uint64_t add_word(uint64_t state, const uint8_t *p)
{
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return __builtin_ia32_crc32di(state, word);
}

/* The instruction takes three cycles, but one can start in each, so three lanes run abreast. */
__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(uint32_t crc, const uint8_t *p,
                                                               size_t len)
{
    uint64_t state = ~crc;
    for (; len >= 3 * LANE; p += 3 * LANE, len -= 3 * LANE) {
        uint64_t second = 0, third = 0;
        for (size_t i = 0; i < LANE; i += 8) {
            state = add_word(state, p + i);
            second = add_word(second, p + LANE + i);
            third = add_word(third, p + 2 * LANE + i);
        }
        state = skip_lane(skip_lane((uint32_t)state) ^ (uint32_t)second) ^ third;
    }
    for (; len >= 8; p += 8, len -= 8)
        state = add_word(state, p);
    return crc32c_portable(~(uint32_t)state, p, len);
}
#endif

uint32_t crc32c(uint32_t crc, const void *data, size_t len)
{
#if defined(__x86_64__) && defined(__linux__)
    if (__builtin_cpu_supports("sse4.2"))
        return crc32c_sse42(crc, data, len);
#endif
    return crc32c_portable(crc, data, len);
}
