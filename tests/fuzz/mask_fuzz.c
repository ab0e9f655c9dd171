/* The input is a job's output, in which "$" stands for a secret, and "<" and ">" for its halves.
 * The secret must not be left in it, only stars may take the place of bytes, and the result must
 * not depend on how the output is cut into records. */
#include <gangway.h>

#include "tests/fuzz/fuzz.h"

#define FIRST_HALF  "sk-a/b\xC3\xA9_01234"
#define SECOND_HALF "56789sk-\xF0\x9F\x94\x91z"
#define SECRET      FIRST_HALF SECOND_HALF

static void collect(gw_masker *masker, struct buf *out)
{
    for (const gw_record *record; (record = gw_masker_next(masker));)
        buf_add(out, record->data, record->len);
}

static struct buf mask_in_records(gw_masker *masker, struct input rest, uint64_t cuts)
{
    struct buf out = {0};
    while (rest.len) {
        struct input piece = take_some(&rest, &cuts);
        const gw_record record = {
            .type = GW_RECORD_STDOUT, .data = (const char *)piece.data, .len = piece.len};
        REQUIRE(gw_masker_feed(masker, &record, NULL) == GW_OK);
        collect(masker, &out);
    }
    REQUIRE(!gw_masker_feed(masker, &(gw_record){.type = GW_RECORD_EXITED, .data = ""}, NULL));
    collect(masker, &out);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct buf text = {0};
    for (const uint8_t *c = data; c < data + len; c++) {
        const char *part = *c == '$' ? SECRET : *c == '<' ? FIRST_HALF : SECOND_HALF;
        bool stands_for_part = *c == '$' || *c == '<' || *c == '>';
        buf_add(&text, stands_for_part ? part : (const char *)c,
                stands_for_part ? strlen(part) : 1);
    }
    gw_masker *masker;
    REQUIRE(!gw_masker_new((const char *const[]){SECRET, "pass\"word\t%25", NULL}, &masker, NULL));
    const struct input all = {(const uint8_t *)buf_text(&text), text.len};
    char *whole = exact_copy(all);
    gw_masker_apply(masker, whole, all.len);
    REQUIRE(!memmem(whole, all.len, SECRET, strlen(SECRET)));
    for (size_t i = 0; i < all.len; i++)
        REQUIRE(whole[i] == text.data[i] || whole[i] == '*');

    struct buf cut = mask_in_records(masker, all, len);
    REQUIRE(same_bytes(cut.data, cut.len, whole, all.len));
    gw_masker_free(masker);
    buf_free(&cut);
    buf_free(&text);
    free(whole);
    return 0;
}
