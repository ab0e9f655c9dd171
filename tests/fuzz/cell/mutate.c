/* Mutations for the cell's scripts, in place of mutator.c's. An input takes milliseconds here, so
 * none can be wasted on a broken line, and the words outside JSON matter as much as those in it. */
#include "protocol/base/backoff.h"
#include "tests/fuzz/fuzz.h"

#define PART_MAX 2048

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max);

/* The bytes that bound a part of each size. */
static const char line_ends[] = "\n", member_ends[] = "\n{},", word_ends[] = "\n{},:[] ",
                  text_ends[] = "\n{},:[] \"";

static const char *const awkward_values[] = {
    "0",
    "1",
    "2",
    "-1",
    "20",
    "65536",
    "4294967295",
    "4294967296",
    "9007199254740992",
    "9223372036854775807",
    "18446744073709551615",
    "1e99",
    "true",
    "false",
    "null",
    "[]",
    "{}",
    "\"\"",
    "\".\"",
    "\"..\"",
    "\"/\"",
    "\"\\u0000\"",
    "\"\\u001b[2J\\u009b\\n\\t\"",
    "{\"base64\":\"/w==\"}",
};

static struct input pick(struct input script, const char *ends, uint64_t *seed)
{
    size_t start = next_random(seed) % (script.len + 1), end = start;
    while (start > 0 && !memchr(ends, script.data[start - 1], strlen(ends)))
        start--;
    while (end < script.len && !memchr(ends, script.data[end], strlen(ends)))
        end++;
    return (struct input){script.data + start, min_u64(end - start, PART_MAX)};
}

/* `old` lies in the script, and `new` may. Returns the script's length. */
static size_t replace(uint8_t *script, size_t len, size_t max, struct input old, struct input new)
{
    uint8_t copy[PART_MAX];
    size_t at = (size_t)(old.data - script);
    if (len - old.len + new.len > max)
        return len;
    memcpy(copy, new.data, new.len);
    memmove(script + at + new.len, old.data + old.len, len - at - old.len);
    memcpy(script + at, copy, new.len);
    return len - old.len + new.len;
}

/* Puts a line or a member of `source` before one of the script, or a word in the place of one. */
static size_t graft(uint8_t *script, size_t len, size_t max, struct input source, uint64_t *seed)
{
    const char *ends =
        (const char *[]){line_ends, line_ends, member_ends, word_ends}[next_random(seed) % 4];
    struct input old = pick((struct input){script, len}, ends, seed),
                 new = pick(source, ends, seed);
    if (ends == word_ends)
        return replace(script, len, max, old, new);
    old.len = 0;
    len = replace(script, len, max, old, new);
    old.data += new.len;
    if (old.data > script + len)
        return len;
    return replace(script, len, max, old,
                   (struct input){(const uint8_t *)(ends == line_ends ? "\n" : ","), 1});
}

static size_t garble(uint8_t *script, size_t len, size_t max, struct input part)
{
    uint8_t changed[PART_MAX];
    memcpy(changed, part.data, part.len);
    size_t changed_len = LLVMFuzzerMutate(changed, part.len, sizeof changed);
    return replace(script, len, max, part, (struct input){changed, changed_len});
}

static size_t cut_line(uint8_t *script, size_t len, struct input line)
{
    line.len += line.data + line.len < script + len;
    return replace(script, len, len, line, (struct input){script, 0});
}

size_t LLVMFuzzerCustomMutator(uint8_t *script, size_t len, size_t max, unsigned first_seed)
{
    uint64_t seed = first_seed;
    const struct input all = {script, len};
    const char *value = awkward_values[next_random(&seed) % COUNT_OF(awkward_values)];
    switch (next_random(&seed) % 8) {
    case 0:
        return cut_line(script, len, pick(all, line_ends, &seed));
    case 1:
    case 2:
        return graft(script, len, max, all, &seed);
    case 3:
    case 4:
        return replace(script, len, max, pick(all, word_ends, &seed),
                       (struct input){(const uint8_t *)value, strlen(value)});
    case 5:
    case 6:
        return garble(script, len, max, pick(all, text_ends, &seed));
    default:
        return garble(script, len, max, pick(all, line_ends, &seed));
    }
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_len, const uint8_t *second,
                                 size_t second_len, uint8_t *script, size_t max,
                                 unsigned first_seed)
{
    uint64_t seed = first_seed;
    size_t len = min_u64(first_len, max);
    memcpy(script, first, len);
    return graft(script, len, max, (struct input){second, second_len}, &seed);
}
