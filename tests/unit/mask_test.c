/* The masker, on every way that a secret can be spelled and cut. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gangway.h>
#include <string.h>

#include "protocol/base/json.h"

#define KEY "sk-test-abab0123456789abcdef"

static gw_masker *masker_for(const char *secret)
{
    gw_masker *masker;
    const char *const secrets[] = {"short", "", "sk-another-secret", secret, NULL};
    assert_int_equal(gw_masker_new(secrets, &masker, NULL), GW_OK);
    return masker;
}

static void feed(gw_masker *masker, gw_record_type type, const char *data, size_t len)
{
    const gw_record record = {.type = type, .data = data, .len = len, .next = len};
    assert_int_equal(gw_masker_feed(masker, &record, NULL), GW_OK);
}

static void drain(gw_masker *masker, struct buf *out)
{
    for (const gw_record *record; (record = gw_masker_next(masker));) {
        assert_int_equal(record->len, record->next);
        assert_int_equal(record->data[record->len], '\0');
        buf_add(out, record->data, record->len);
    }
}

/* In `marked`, what must be masked stands between < and >. Tries records of every size. */
static void check(const char *secret, const char *marked)
{
    struct buf text = {0}, wanted = {0}, out = {0};
    for (bool inside = false; *marked; marked++) {
        if (*marked == '<' || *marked == '>') {
            inside = *marked == '<';
        } else {
            buf_add_char(&text, *marked);
            buf_add(&wanted, inside ? "*" : marked, 1);
        }
    }
    gw_masker *masker = masker_for(secret);
    for (size_t size = 1; size <= text.len; size += 1 + size / 100) {
        buf_clear(&out);
        for (size_t at = 0; at < text.len; at += size) {
            feed(masker, GW_RECORD_STDOUT, text.data + at, min_u64(size, text.len - at));
            drain(masker, &out);
        }
        feed(masker, GW_RECORD_EXITED, "", 0);
        drain(masker, &out);
        assert_string_equal(out.data, wanted.data);
    }
    gw_masker_apply(masker, text.data, text.len);
    assert_string_equal(text.data, wanted.data);
    gw_masker_free(masker);
    buf_free(&text);
    buf_free(&wanted);
    buf_free(&out);
}

static void a_secret_is_masked_however_records_cut_it(void **state)
{
    (void)state;
    check(KEY, "a <" KEY "> b sk<" KEY KEY "> short sk-test-abab9 <sk-another-secret> sk-te");
    check("aaaaaaab", "aaaa<aaaaaaab>");
    check("secret-sk-an", "<secret-sk-another-secret>");
}

static void a_long_start_is_masked_even_if_the_rest_is_cut_off(void **state)
{
    (void)state;
    check(KEY, "<sk-test-abab01234>... and at the very end <sk-test-a>");
}

static void escapes_of_any_depth_are_seen_through(void **state)
{
    (void)state;
    const char *secret = "p\"w\\d/\t\xc3\xa9\xf0\x9f\x94\x91&%25z";
    check(secret, "<p\"w\\d/\t\xc3\xa9\xf0\x9f\x94\x91&%25z>");
    check(secret, "\"<p\\\"w\\\\d\\/\\t\\u00E9\\ud83d\\udd11\\u0026%25z>\"");
    check(secret, "\"\\\"<p\\\\\\\"w\\\\\\\\d/\\\\t\\\\u00e9\\\\ud83d\\\\udd11&%25z>\\\"\"");
    check("\"quoted\"", "{\"a\":\"<\\\"quoted\\\">\"}");
    check("a+b/c=d:\xc3\xa9", "?k=<a%2Bb%2fc%3Dd%3A%C3%A9>&");
}

static void each_line_of_a_secret_counts(void **state)
{
    (void)state;
    check("first line\r\nsecond line\n",
          "<first line>\r\n<second line> \"<first line>\\n<second line>\"");
}

#define CLAUDE(text) "{\"delta\":{\"type\":\"text_delta\",\"text\":\"" text "\"},\"id\":\"s\"}\n"
#define INPUT(text)  "{\"delta\":{\"partial_json\": \"" text "\"}}\n"
#define CODEX(text)  "{\"params\":{\"itemId\":\"k\",\"delta\":\"" text "\"}}\n"

static void a_secret_is_followed_over_deltas(void **state)
{
    (void)state;
    check(KEY,
          CLAUDE("It is <s>") CLAUDE("<k-test-ab>") CLAUDE("") CLAUDE("<ab0123456789abcdef>."));
    check(KEY,
          CODEX("\\\"<sk-test>") CODEX("other output") "{}\n" CODEX("<-abab0123456789abcdef>"));
    check("pass\"word", INPUT("{\\\"a\\\":\\\"<pass\\\\>") INPUT("<\\\"word>\\\"}"));
    check(KEY, CLAUDE("tasks") CLAUDE("k-test and no more") CLAUDE("sk-") CLAUDE("tent"));
}

static void base64_is_seen_through(void **state)
{
    (void)state;
    check(KEY, "<c2stdGVzdC1hYmFiMDEyMzQ1Njc4OWFiY2RlZ>g==");
    check(KEY, "Basic Ym9iOn<NrLXRlc3QtYWJhYjAxMjM0NTY3ODlhYmNkZW>Y=");
    check(KEY, "az1<zay10ZXN0LWFiYWIwMTIzNDU2Nzg5YWJjZGVm>Cg==");
    check("who???~~~is", "<d2hvPz8/fn5+aX>M= <d2hvPz8_fn5-aX>M=");
    check(KEY, "az1<z>\r\n<ay10ZXN0LWFiYWI>\\n<wMTIzNDU2Nzg5YWJjZGVm>Cg==");
    check(KEY, CLAUDE("az1<zay10ZXN0L>") CLAUDE("\\n<WFiYWIwMTIzNDU2Nzg5YWJjZGVm>Cg=="));
}

static void a_secret_is_followed_one_character_at_a_time(void **state)
{
    (void)state;
    struct buf marked = {0};
    for (const char *c = KEY; *c; c++)
        buf_printf(&marked, CLAUDE("<%c>"), *c);
    check(KEY, marked.data);
    buf_free(&marked);
}

/* Put together, so that no scanner takes this file for a leak. */
#define RANDOM                                                                                     \
    "Zq81mN4vXb7Lk0Pw"                                                                             \
    "Rt5yUc2hJd9sGe3A"
#define ANTHROPIC                                                                                  \
    "sk-ant-"                                                                                      \
    "api03-" RANDOM "_-x"
#define PEM_LINE RANDOM "+/" RANDOM

static void well_known_keys_are_found_by_their_form(void **state)
{
    (void)state;
    check(KEY, "A=<" ANTHROPIC ">\nB=<ghp_" RANDOM "> <sk-" RANDOM ">, <e2b_" RANDOM ">");
    check(KEY, "\"a\\n<" ANTHROPIC ">\\n\\u001b[31m<" ANTHROPIC ">\\\"\" k%3D<hf_" RANDOM ">");
    check(KEY, "<AKIA"
               "IOSFODNN7EXAMPLE> Bearer <eyJhbGci" RANDOM "." RANDOM ">;");
    check(KEY, "ANTHROPIC_API_KEY=<gateway-" RANDOM ">\nHOME=/root");
    check(KEY, "and at the very end <sk-ant-api03-Zq81>");
}

static void what_only_looks_like_a_key_stays(void **state)
{
    (void)state;
    check(KEY, "task-ant-colony-optimization-with-a-long-name-1 disk-" RANDOM " sk-learn ghp_x.");
    check(KEY, "QUJDAKIA" RANDOM " ASIA hf_hub_download npm_config_cache ANTHROPIC_API_KEY=$KEY;");
    check(KEY, "\"\\npm_" RANDOM RANDOM "\" startsWith(\"-----BEGIN PRIVATE KEY-----\") ");
}

static void a_private_key_is_masked_line_by_line(void **state)
{
    (void)state;
#define BLOCK(seam)                                                                                \
    "-----BEGIN RSA "                                                                              \
    "PRIVATE KEY-----" seam "<" PEM_LINE ">" seam "<Zw==>" seam                                    \
    "-----END RSA PRIVATE KEY-----" seam "more words"
    check(KEY, BLOCK("\r\n"));
    check(KEY, BLOCK("\\\\n    "));
    check(KEY, BLOCK("\n-"));
    check(KEY, BLOCK("\",\"+"));
}

static void an_unknown_key_is_followed_over_the_deltas_of_its_message(void **state)
{
    (void)state;
    check(KEY, CLAUDE("It is <s>") CLAUDE("<k-an>") CLAUDE("") CODEX("other <ghp_Zq81>")
                   CLAUDE("<t-api03-" RANDOM ">") CODEX("<" RANDOM "> and") CLAUDE("<Z>. More"));
    check(KEY, CODEX("<" ANTHROPIC ">") CLAUDE("Done"));
    check(KEY, CLAUDE("tasks") CLAUDE("k-ant-") CLAUDE("eater") CLAUDE(" and so on"));
    struct buf marked = {0};
    for (const char *c = ANTHROPIC; *c; c++)
        buf_printf(&marked, INPUT("<%c>"), *c);
    check(KEY, marked.data);
    buf_free(&marked);
}

static void after_a_flush_the_rest_of_an_unknown_key_is_masked(void **state)
{
    (void)state;
    struct buf out = {0};
    gw_masker *masker = masker_for(KEY);
    const size_t cuts[] = {0, 9, 16, 30, strlen(ANTHROPIC)};
    for (size_t i = 1; i < COUNT_OF(cuts); i++) {
        feed(masker, GW_RECORD_STDOUT, &ANTHROPIC[cuts[i - 1]], cuts[i] - cuts[i - 1]);
        gw_masker_flush(masker);
        drain(masker, &out);
    }
    assert_int_equal(out.len, strlen(ANTHROPIC));
    assert_int_equal(strspn(out.data + cuts[1], "*"), out.len - cuts[1]);
    gw_masker_free(masker);
    buf_free(&out);
}

/* It would take hours if each start were followed to the end. */
static void endless_keys_are_passed_once(void **state)
{
    (void)state;
    struct buf text = {0};
    while (text.len < 4 * MIB)
        buf_add_text(&text, CLAUDE("sk-sk-") CODEX("sk-sk-"));
    while (text.len < 6 * MIB)
        buf_add_text(&text, "sk-");
    gw_masker *masker = masker_for(KEY);
    gw_masker_apply(masker, text.data, text.len);
    assert_null(strstr(text.data, "sk-"));
    gw_masker_free(masker);
    buf_free(&text);
}

static void streams_are_apart_and_their_order_is_kept(void **state)
{
    (void)state;
    struct buf out = {0};
    gw_masker *masker = masker_for("12345678");
    feed(masker, GW_RECORD_STDOUT, "a1234", 5);
    feed(masker, GW_RECORD_STDERR, "5678", 4);
    feed(masker, GW_RECORD_NOTE, "\"12345678\"", 10);
    assert_null(gw_masker_next(masker));
    feed(masker, GW_RECORD_STDOUT, "5678b", 5);
    drain(masker, &out);
    assert_string_equal(out.data, "a****5678\"********\"****b");
    gw_masker_free(masker);
    buf_free(&out);
}

static void after_a_flush_the_rest_is_still_masked(void **state)
{
    (void)state;
    struct buf out = {0};
    gw_masker *masker = masker_for(KEY);
    const size_t cuts[] = {0, 3, 10, 12, strlen(KEY)};
    for (size_t i = 1; i < COUNT_OF(cuts); i++) {
        feed(masker, GW_RECORD_STDOUT, &KEY[cuts[i - 1]], cuts[i] - cuts[i - 1]);
        gw_masker_flush(masker);
        drain(masker, &out);
        assert_int_equal(out.len, cuts[i]);
    }
    assert_string_equal(out.data, "sk-*************************");
    gw_masker_free(masker);
    buf_free(&out);
}

static void one_stream_cannot_hold_up_another_without_bound(void **state)
{
    (void)state;
    static char flood[MIB];
    gw_masker *masker = masker_for(KEY);
    feed(masker, GW_RECORD_STDOUT, "sk", 2);
    for (int i = 0; i < 17; i++)
        feed(masker, GW_RECORD_STDERR, flood, sizeof flood);
    assert_non_null(gw_masker_next(masker));
    gw_masker_free(masker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_masked_however_records_cut_it),
        cmocka_unit_test(a_long_start_is_masked_even_if_the_rest_is_cut_off),
        cmocka_unit_test(escapes_of_any_depth_are_seen_through),
        cmocka_unit_test(each_line_of_a_secret_counts),
        cmocka_unit_test(a_secret_is_followed_over_deltas),
        cmocka_unit_test(base64_is_seen_through),
        cmocka_unit_test(a_secret_is_followed_one_character_at_a_time),
        cmocka_unit_test(well_known_keys_are_found_by_their_form),
        cmocka_unit_test(what_only_looks_like_a_key_stays),
        cmocka_unit_test(a_private_key_is_masked_line_by_line),
        cmocka_unit_test(an_unknown_key_is_followed_over_the_deltas_of_its_message),
        cmocka_unit_test(after_a_flush_the_rest_of_an_unknown_key_is_masked),
        cmocka_unit_test(endless_keys_are_passed_once),
        cmocka_unit_test(streams_are_apart_and_their_order_is_kept),
        cmocka_unit_test(after_a_flush_the_rest_is_still_masked),
        cmocka_unit_test(one_stream_cannot_hold_up_another_without_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
