/* The JSON module, above all where jsmn on its own would go wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "protocol/base/json.h"

static struct json_doc doc;
static struct buf text;

static int free_all(void **state)
{
    (void)state;
    json_doc_free(&doc);
    buf_free(&text);
    return 0;
}

static struct json parse(const char *source)
{
    return json_parse(&doc, source, strlen(source), JSON_DEPTH_MAX);
}

static void repeat(const char *piece, size_t times)
{
    for (size_t i = 0; i < times; i++)
        buf_add_text(&text, piece);
}

static void what_jsmn_lets_through_is_refused(void **state)
{
    (void)state;
    const char *bad[] = {"{a:1}",
                         "hello",
                         "{\"a\":tru}",
                         "{\"a\":1x}",
                         "{\"a\":01}",
                         "[1,]",
                         "[1 2]",
                         "[,,1]",
                         "{\"a\"}",
                         "{\"a\":}",
                         "{\"a\" \"b\"}",
                         "{}{}",
                         "\"a\nb\"",
                         "\"\xff\"",
                         "\"\xed\xa0\x80\"",
                         "",
                         " ",
                         "{[",
                         "[}",
                         "{\"a\":1,}",
                         "{1:2}",
                         "truee",
                         "-",
                         "+1",
                         "1.",
                         ".5",
                         "1e",
                         "NaN",
                         "\"\\x\"",
                         "\"\\u12\"",
                         "\"\\",
                         "\"open",
                         "'a'",
                         "[1]]",
                         "\xef\xbb\xbf{}",
                         "\f1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (json_exists(parse(bad[i])) || !doc.error)
            fail_msg("accepted: %s", bad[i]);
}

static void a_nul_byte_does_not_end_the_text(void **state)
{
    (void)state;
    assert_false(json_exists(json_parse(&doc, "{}\0junk", 7, 8)));
    assert_int_equal(doc.error_at, 2);
    assert_false(json_exists(json_parse(&doc, "\"a\0b\"", 5, 8)));
    assert_false(json_exists(json_parse(&doc, "\"\\\0\"", 4, 8)));
    assert_false(json_exists(json_parse(&doc, NULL, 0, 8)));
}

static void a_scalar_may_stand_alone(void **state)
{
    (void)state;
    assert_int_equal(json_u64_or(json_parse(&doc, "12345", 3, 8), 0), 123);
    assert_true(json_is_true(parse(" true\n")));
    assert_int_equal(json_type(parse("null")), JSON_NULL);
    assert_true(json_is(parse("\"\""), ""));
}

static void depth_is_capped_before_parsing(void **state)
{
    (void)state;
    const int caps[][2] = {
        {1, 1}, {32, 32}, {JSON_DEPTH_MAX, JSON_DEPTH_MAX}, {100000, JSON_DEPTH_MAX}};
    for (size_t i = 0; i < 2 * COUNT_OF(caps); i++) {
        size_t extra = i % 2, depth = (size_t)caps[i / 2][1] + extra;
        buf_clear(&text);
        repeat("{\"a\":", depth - 1);
        repeat("[1]", 1);
        repeat("}", depth - 1);
        assert_int_equal(json_exists(json_parse(&doc, text.data, text.len, caps[i / 2][0])),
                         !extra);
    }
    buf_clear(&text);
    repeat("[", 100000);
    assert_false(json_exists(parse(text.data)));
    assert_string_equal(doc.error, "it is nested too deeply");
    assert_int_equal(doc.error_at, JSON_DEPTH_MAX + 1);
}

static void the_number_of_values_is_capped(void **state)
{
    (void)state;
    repeat("[0", 1);
    repeat(",0", JSON_TOKENS_MAX - 2);
    repeat("]", 1);
    assert_int_equal(json_count(parse(text.data)), JSON_TOKENS_MAX - 1);
    buf_truncate(&text, text.len - 1);
    repeat(",0]", 1);
    assert_false(json_exists(parse(text.data)));
    assert_string_equal(doc.error, "it holds too many values");

    assert_true(json_exists(parse("1")));
    assert_true(doc.token_capacity + doc.decoded_capacity < MIB);
}

static void lookups_chain_through_anything(void **state)
{
    (void)state;
    struct json root = parse("{\"a\":{\"b\":[{\"c\":1},[],2]},\"c\":\"a\",\"\":{},\"n\":null}");
    assert_int_equal(json_count(root), 4);
    assert_true(json_is(json_get(root, "c"), "a"));
    assert_false(json_exists(json_get(root, "b")));
    assert_false(json_exists(json_get(json_get(json_get(root, "c"), "x"), "y")));
    assert_false(json_exists(json_get(json_get(root, ""), "n")));
    assert_true(json_exists(json_get(root, "n")) && !json_is_set(json_get(root, "n")));
    assert_string_equal(json_text_or(json_get(root, "a"), "none"), "none");
    JSON_EACH (item, root)
        fail();
    JSON_EACH (item, json_get(json_get(root, "a"), "b"))
        json_put_value(&text, NULL, item);
    assert_string_equal(text.data, "{\"c\":1},[],2");
}

static void the_last_of_two_keys_counts_however_it_is_spelt(void **state)
{
    (void)state;
    assert_int_equal(json_u64_or(json_get(parse("{\"op\":1,\"op\":2}"), "op"), 0), 2);
    assert_int_equal(json_u64_or(json_get(parse("{\"op\":1,\"\\u006fp\":2}"), "op"), 0), 2);
    assert_int_equal(json_u64_or(json_get(parse("{\"op\":1,\"op\\u0000\":2}"), "op"), 0), 1);
}

static void escapes_are_decoded(void **state)
{
    (void)state;
    assert_string_equal(json_text(parse("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"")), "\"\\/\b\f\n\r\t");
    assert_string_equal(json_text(parse("\"\\u20AC\\ud83d\\ude00\"")),
                        "\xe2\x82\xac\xf0\x9f\x98\x80");
    assert_string_equal(json_text(parse("\"\\ude00\\ud83d\\u0041\\ud83d\"")),
                        "\xef\xbf\xbd\xef\xbf\xbd\x41\xef\xbf\xbd");
}

static void a_c_string_may_hold_no_nul(void **state)
{
    (void)state;
    size_t len;
    struct json value = parse("\"a\\u0000b\"");
    assert_memory_equal(json_string(value, &len), "a\0b", 4);
    assert_int_equal(len, 3);
    assert_null(json_text(value));
    assert_null(json_bytes_text(value));
    assert_null(json_bytes_text(parse("{\"base64\":\"YQBi\"}")));
    assert_null(json_bytes_text(parse("{\"base64\":\"!\"}")));
    assert_null(json_bytes_text(parse("{\"base64\":1}")));
}

static void decoded_strings_do_not_disturb_each_other(void **state)
{
    (void)state;
    struct json first = json_first(parse("[\"a\",1.5,\"\",{\"base64\":\"/w==\"}]"), JSON_ARRAY);
    struct json number = json_next(first), empty = json_next(number), bytes = json_next(empty);
    const char *last = json_bytes_text(bytes), *middle = json_text(empty),
               *front = json_text(first);
    assert_true(json_double_or(number, 0) == 1.5);
    assert_string_equal(json_bytes_text(bytes), "\xff");
    assert_true(!strcmp(front, "a") && !strcmp(middle, "") && !strcmp(last, "\xff"));
}

static void integers_are_range_checked(void **state)
{
    (void)state;
    int64_t value = 0;
    assert_true(json_u64_or(parse("18446744073709551615"), 7) == UINT64_MAX);
    assert_true(json_to_i64(parse("9223372036854775807"), &value) && value == INT64_MAX);
    assert_true(json_to_i64(parse("-9223372036854775808"), &value) && value == INT64_MIN);
    assert_false(json_to_i64(parse("9223372036854775808"), &value));
    assert_false(json_to_i64(parse("-9223372036854775809"), &value));
    const char *bad[] = {
        "18446744073709551616", "99999999999999999999", "-1", "1.0", "1e3", "\"1\"", "true"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(json_u64_or(parse(bad[i]), 7), 7);
}

static void the_writer_places_commas_and_escapes(void **state)
{
    (void)state;
    json_open_object(&text, NULL);
    json_put_text(&text, "absent", NULL);
    json_put_value(&text, "absent", (struct json){0});
    json_put_string(&text, "k\"", "\0\x1f\n\\\xff[", 6);
    json_put_source(&text, "given", "{}\n", 3);
    json_open_array(&text, "list");
    json_put_i64(&text, NULL, INT64_MIN);
    json_put_double(&text, NULL, 0.1 + 0.2);
    json_put_double(&text, NULL, NAN);
    json_put_bool(&text, NULL, false);
    json_put_value(&text, NULL, parse("[1,\r\n2]"));
    json_put_bytes_text(&text, NULL, "\xff");
    json_close_array(&text);
    json_close_object(&text);
    assert_string_equal(text.data,
                        "{\"k\\\"\":\"\\u0000\\u001f\\n\\\\\\ufffd[\",\"given\":{},\"list\":[-"
                        "9223372036854775808,0.3,null,false,[1,  2],{\"base64\":\"/w==\"}]}");
}

static void all_byte_values_come_back(void **state)
{
    (void)state;
    char all[256];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (char)i;
    for (size_t len = 0, got; len <= sizeof all; len++) {
        buf_clear(&text);
        json_put_bytes(&text, NULL, all, len);
        const char *bytes = json_bytes(parse(text.data), &got);
        assert_true(bytes && got == len && memcmp(bytes, all, len) == 0);
    }
}

static void a_full_buf_fails_the_writer_quietly(void **state)
{
    (void)state;
    struct buf small = {.max = 4};
    json_put_value(&small, "key", parse("[1,2,3,4,5,6,7,8]"));
    json_put_bytes_text(&small, NULL, "\xff");
    assert_true(small.failed && small.len <= 4);
    buf_free(&small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_jsmn_lets_through_is_refused, free_all),
        cmocka_unit_test_teardown(a_nul_byte_does_not_end_the_text, free_all),
        cmocka_unit_test_teardown(a_scalar_may_stand_alone, free_all),
        cmocka_unit_test_teardown(depth_is_capped_before_parsing, free_all),
        cmocka_unit_test_teardown(the_number_of_values_is_capped, free_all),
        cmocka_unit_test_teardown(lookups_chain_through_anything, free_all),
        cmocka_unit_test_teardown(the_last_of_two_keys_counts_however_it_is_spelt, free_all),
        cmocka_unit_test_teardown(escapes_are_decoded, free_all),
        cmocka_unit_test_teardown(a_c_string_may_hold_no_nul, free_all),
        cmocka_unit_test_teardown(decoded_strings_do_not_disturb_each_other, free_all),
        cmocka_unit_test_teardown(integers_are_range_checked, free_all),
        cmocka_unit_test_teardown(the_writer_places_commas_and_escapes, free_all),
        cmocka_unit_test_teardown(all_byte_values_come_back, free_all),
        cmocka_unit_test_teardown(a_full_buf_fails_the_writer_quietly, free_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
