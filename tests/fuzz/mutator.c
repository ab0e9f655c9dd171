/* Linked into every fuzzer. Most of our inputs hold JSON, which a changed byte nearly always turns
 * into a syntax error. So half of the mutations change a whole value or line, and leave it valid.
 */
#include "tests/fuzz/fuzz.h"

#define LONG_TEXT_MAX 1200

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max, unsigned seed);

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* The value of some member, or an empty piece. */
static struct input find_value(struct input all, unsigned *seed)
{
    take(&all, below(seed, all.len));
    const uint8_t *colon = memmem(all.data, all.len, "\":", 2);
    take(&all, colon ? (size_t)(colon + 2 - all.data) : all.len);
    size_t len = json_check((const char *)all.data, all.len, INT_MAX).error_at;
    return take(&all, is_json((const char *)all.data, len) ? len : 0);
}

static struct input find_line(struct input all, unsigned *seed)
{
    take(&all, below(seed, all.len));
    take_until(&all, '\n');
    struct input rest = all;
    return take(&all, take_until(&rest, '\n').len + 1);
}

static void put_odd_value(struct buf *out, unsigned *seed)
{
    static const char odd[] = "null true false 0 -1 1 0.5 1e999 -1e999 4294967296 \"\" [] {} [[]] "
                              "9223372036854775807 -9223372036854775808 18446744073709551615 "
                              "\"\\u0000\" \"\\u001b[2J\\r\\n\" \"\\ud800\" \"../..\" \"%s%n\" "
                              "{\"base64\":\"/wA=\"} [null,1,\"\",{}] ";
    const char *start = odd + below(seed, strlen(odd));
    while (start > odd && start[-1] != ' ')
        start--;
    buf_add(out, start, strcspn(start, " "));
}

/* For the fixed arrays that a name is copied into, perhaps to the middle of a character. */
static void put_long_text(struct buf *out, unsigned *seed)
{
    const char *letter = below(seed, 2) ? "a" : "\xE2\x82\xAC";
    buf_add_char(out, '"');
    for (size_t len = below(seed, LONG_TEXT_MAX >> below(seed, 5)); out->len < len;)
        buf_add_text(out, letter);
    buf_add_char(out, '"');
}

/* Says what is to be replaced, and by what. */
static struct input plan(struct input all, unsigned *seed, struct buf *replacement)
{
    size_t choice = below(seed, 10);
    struct input source = choice < 4 ? find_line(all, seed) : find_value(all, seed);
    if (choice == 0)
        return source;
    if (choice < 6)
        buf_add(replacement, source.data, source.len);
    else if (choice < 9)
        put_odd_value(replacement, seed);
    else
        put_long_text(replacement, seed);
    return choice < 4 ? (struct input){find_line(all, seed).data, 0} : find_value(all, seed);
}

/* Weak, so that a target may bring its own. */
__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max,
                                                     unsigned seed)
{
    if (len == 0 || below(&seed, 2))
        return LLVMFuzzerMutate(data, len, max);
    struct buf replacement = {0};
    struct input old = plan((struct input){data, len}, &seed, &replacement);
    size_t at = (size_t)(old.data - data), new_len = len - old.len + replacement.len;
    bool applies = new_len <= max && (old.len > 0 || (replacement.len > 0 && at < len));
    if (applies) {
        memmove(data + at + replacement.len, old.data + old.len, len - at - old.len);
        memcpy(data + at, buf_text(&replacement), replacement.len);
    }
    buf_free(&replacement);
    return applies ? new_len : LLVMFuzzerMutate(data, len, max);
}
