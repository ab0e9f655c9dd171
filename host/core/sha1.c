#include "host/core/sha1.h"

#include <string.h>

#define BLOCK_LEN ((size_t)64)

static uint32_t rotate(uint32_t x, int by)
{
    return x << by | x >> (32 - by);
}

static void compress(uint32_t state[5], const uint8_t *block)
{
    uint32_t w[80];
    for (size_t i = 0; i < 80; i++)
        w[i] = i < 16 ? load_u32(block + 4 * i)
                      : rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (size_t i = 0; i < 80; i++) {
        uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5A827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ED9EBA1
                         : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC
                                  : (b ^ c ^ d) + 0xCA62C1D6;
        uint32_t next = rotate(a, 5) + mixed + e + w[i];
        e = d, d = c, c = rotate(b, 30), b = a, a = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

void sha1_of(const void *data, size_t len, uint8_t digest[SHA1_LEN])
{
    uint32_t state[] = {0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
    const uint8_t *at = data;
    size_t left = len;
    for (; left >= BLOCK_LEN; at += BLOCK_LEN, left -= BLOCK_LEN)
        compress(state, at);

    uint8_t tail[2 * BLOCK_LEN] = {0};
    size_t tail_len = left + 1 + sizeof(uint64_t) <= BLOCK_LEN ? BLOCK_LEN : sizeof tail;
    memcpy(tail, at, left);
    tail[left] = 0x80;
    store_u64(tail + tail_len - sizeof(uint64_t), (uint64_t)len * 8);
    for (size_t done = 0; done < tail_len; done += BLOCK_LEN)
        compress(state, tail + done);
    for (size_t i = 0; i < COUNT_OF(state); i++)
        store_u32(digest + 4 * i, state[i]);
}
