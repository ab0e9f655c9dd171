#include "protocol/base/guess.h"

#include <string.h>

#include "protocol/base/base.h"

#define NAME_MAX_LEN 40

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    uint8_t cost[NAME_MAX_LEN + 1][NAME_MAX_LEN + 1];
    if (a_len > NAME_MAX_LEN || b_len > NAME_MAX_LEN)
        return SIZE_MAX;
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            uint64_t best = i + j;
            if (i > 0 && j > 0)
                best = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_u64(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_len][b_len];
}

void guess_consider(struct guess *guess, const char *name)
{
    bool is_prefix = guess->len >= 3 && strncmp(name, guess->typed, guess->len) == 0;
    size_t distance = is_prefix ? 1 : edit_distance(guess->typed, guess->len, name, strlen(name));
    if (distance <= 1 + guess->len / 5 && (!guess->best || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}
