/* What every fuzz target uses: its entry points, an assertion, and a cursor over the input. The
 * cursor borrows the input, and gives zeros and empty pieces once that has run out. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/json_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);
/* Optional; runs once, before the first input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

struct input {
    const uint8_t *data;
    size_t len;
};

static inline struct input take(struct input *input, size_t most)
{
    struct input piece = {input->data, min_u64(most, input->len)};
    input->data += piece.len;
    input->len -= piece.len;
    return piece;
}

static inline uint8_t take_u8(struct input *input)
{
    return input->len ? *take(input, 1).data : 0;
}

/* Up to the next `separator`, which is dropped, or else all that is left. */
static inline struct input take_until(struct input *input, char separator)
{
    const uint8_t *end = memchr(input->data, separator, input->len);
    struct input piece = take(input, end ? (size_t)(end - input->data) : input->len);
    take(input, 1);
    return piece;
}

/* A piece of an arbitrary size that `*seed` decides: mostly a few bytes, and now and then many. */
static inline struct input take_some(struct input *input, uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return take(input, 1 + (*seed >> 32) % (*seed >> 61 ? 4 : input->len + 1));
}

/* A copy to free(), with nothing after it, so that a read past the piece's end is caught. */
static inline void *exact_copy(struct input piece)
{
    void *copy = malloc(piece.len);
    REQUIRE(copy);
    return memcpy(copy, piece.data, piece.len);
}

static inline bool same_bytes(const void *a, size_t a_len, const void *b, size_t b_len)
{
    return a_len == b_len && (a_len == 0 || memcmp(a, b, a_len) == 0);
}

/* What we write may wrap a value that was already as deep as we read. */
static inline bool is_json(const char *text, size_t len)
{
    const char *error = json_check(text, len, INT_MAX).error;
    return !error || strcmp(error, "it is nested too deeply") == 0;
}

static inline bool is_safe_to_print(const char *text)
{
    char *defused = strdup(text);
    REQUIRE(defused);
    text_defuse(defused, strlen(defused));
    bool is_same = strcmp(defused, text) == 0;
    free(defused);
    return is_same;
}

#endif
