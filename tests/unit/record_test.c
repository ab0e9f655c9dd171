/* The journal's records and segment headers, and faults on the wire. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "protocol/base/fault.h"
#include "protocol/wire/record.h"

/* Stored bytes, which must be readable for ever: "hello" on stdout, with its CRC. */
static const uint8_t sample[] = "\xf7J\x05\x01"
                                "\0\0\0\x05"
                                "\x01\x02\x03\x04\x05\x06\x07\x08"
                                "\xde\xe5\x91\x62"
                                "hello";
#define SAMPLE_LEN (sizeof sample - 1)

static void a_record_is_laid_out_as_documented(void **state)
{
    (void)state;
    struct record record = {
        .type = RECORD_STDOUT, .checked = true, .len = 5, .time_us = 0x0102030405060708};
    uint8_t header[RECORD_HEADER_LEN], text[] = "hello";
    for (size_t cut = 0; cut <= 5; cut++) {
        record_encode(&record, (struct span[]){{text, cut}, {text + cut, 5 - cut}}, header);
        assert_memory_equal(header, sample, sizeof header);
    }
    struct record read;
    assert_int_equal(record_parse(sample, SAMPLE_LEN, &read), RECORD_WHOLE);
    assert_true(read.type == RECORD_STDOUT && read.checked && read.time_us == record.time_us);
    assert_int_equal(record_size(&read), SAMPLE_LEN);
}

static void a_torn_record_is_partial(void **state)
{
    (void)state;
    struct record record;
    for (size_t len = 0; len < SAMPLE_LEN; len++)
        assert_int_equal(record_parse(sample, len, &record), RECORD_PARTIAL);
}

static void no_flipped_bit_goes_unseen(void **state)
{
    (void)state;
    struct record record;
    for (size_t bit = 0; bit < 8 * SAMPLE_LEN; bit++) {
        uint8_t copy[512] = {0};
        memcpy(copy, sample, SAMPLE_LEN);
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_int_not_equal(record_parse(copy, sizeof copy, &record), RECORD_WHOLE);
    }
    assert_int_equal(record_parse((uint8_t[64]){0}, 64, &record), RECORD_CORRUPT);
}

static void a_payload_has_a_limit_and_a_type_has_none(void **state)
{
    (void)state;
    uint8_t header[RECORD_HEADER_LEN];
    struct record read;
    for (uint32_t extra = 0; extra <= 1; extra++) {
        record_encode(&(struct record){.type = 200, .len = RECORD_PAYLOAD_MAX + extra}, NULL,
                      header);
        assert_int_equal(record_decode(header, &read), !extra);
    }
    assert_string_equal(record_type_name(RECORD_EXITED), "exited");
    assert_null(record_type_name(0));
    assert_null(record_type_name(200));
}

static void a_segment_header_is_laid_out_as_documented(void **state)
{
    (void)state;
    uint8_t header[SEGMENT_HEADER_LEN];
    segment_encode(0x100000002, header);
    assert_memory_equal(header, "\xf7GWJRNL\n\0\0\0\1\0\0\0\1\0\0\0\2", sizeof header);
}

static bool fault_from(const char *text, struct fault *fault)
{
    struct json_doc doc = {0};
    bool found = fault_get(json_parse(&doc, text, strlen(text), 8), fault);
    json_doc_free(&doc);
    return found;
}

static void a_long_fault_keeps_its_cause_across_the_wire(void **state)
{
    (void)state;
    struct fault sent, got;
    assert_false(fault_set_errno(&sent, ENOSPC, "cannot write \"%02000d\"", 1));
    struct buf text = {0};
    json_open_object(&text, NULL);
    fault_put(&text, &sent);
    json_close_object(&text);
    assert_true(fault_from(text.data, &got) && fault_is(&got, FAULT_DISK_FULL));
    assert_string_equal(got.message, sent.message);
    assert_non_null(strstr(got.message, strerror(ENOSPC)));
    buf_free(&text);
}

static void a_malformed_error_is_still_an_error(void **state)
{
    (void)state;
    struct fault fault;
    assert_false(fault_from("{}", &fault) || fault_from("{\"error\":null}", &fault));
    assert_true(fault_from("{\"error\":7}", &fault) && fault_is_set(&fault));
    assert_true(fault_from("{\"error\":{\"code\":\"\"}}", &fault) && fault_is_set(&fault));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_laid_out_as_documented),
        cmocka_unit_test(a_torn_record_is_partial),
        cmocka_unit_test(no_flipped_bit_goes_unseen),
        cmocka_unit_test(a_payload_has_a_limit_and_a_type_has_none),
        cmocka_unit_test(a_segment_header_is_laid_out_as_documented),
        cmocka_unit_test(a_long_fault_keeps_its_cause_across_the_wire),
        cmocka_unit_test(a_malformed_error_is_still_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
