/* The client's WebSocket framing and upgrade, against the examples of RFC 6455. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "host/link/framing.h"
#include "host/link/upgrade.h"

#define BYTES(literal) (literal), sizeof(literal) - 1
#define NONCE          ((const uint8_t *)"the sample nonce")
#define ACCEPT         "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

/* Writes what the parser reports as text: data as it is, and "<kind>" after each whole message. */
static void transcribe(const char *bytes, size_t len, size_t step, struct buf *out)
{
    static const char *const kinds[] = {"<text>", "<binary>", "<ping>", "<pong>"};
    struct frame_parser parser = {0};
    for (size_t at = 0; at < len; at += step) {
        struct span input = {(uint8_t *)bytes + at, min_u64(step, len - at)};
        struct frame frame;
        for (enum parsed parsed; (parsed = frame_parse(&parser, &input, &frame));) {
            if (parsed == PARSED_VIOLATION) {
                buf_add_text(out, "<violation>");
                return;
            }
            buf_add(out, frame.data, frame.len);
            if (frame.last)
                buf_add_text(out, parsed == PARSED_CLOSE ? "<close>" : kinds[frame.kind]);
        }
        assert_int_equal(input.len, 0);
    }
}

/* However the bytes are split. */
static void expect_parsed(const char *bytes, size_t len, const char *expected)
{
    for (size_t step = 1; step <= len; step += step < 20 ? 1 : step) {
        struct buf text = {0};
        transcribe(bytes, len, step, &text);
        assert_string_equal(buf_text(&text), expected);
        buf_free(&text);
    }
}

static void fragments_and_control_frames_interleave(void **state)
{
    (void)state;
    expect_parsed(BYTES("\x81\x05Hello"), "Hello<text>");
    expect_parsed(BYTES("\x01\x03Hel\x89\x04ping\x00\x00\x8a\x00\x80\x02lo"),
                  "Helping<ping><pong>lo<text>");
    expect_parsed(BYTES("\x02\x01x\x80\x00\x81\x00\x88\x05\x03\xe8why"),
                  "x<binary><text>\x03\xe8why<close>");
}

static void lengths_take_one_three_or_nine_bytes(void **state)
{
    (void)state;
    struct buf bytes = {0}, expected = {0};
    buf_add(&bytes, BYTES("\x82\x7e\x01\x00"));
    buf_printf(&bytes, "%256d", 1);
    buf_add(&bytes, BYTES("\x82\x7f\0\0\0\0\0\x01\0\0"));
    buf_printf(&bytes, "%65536d", 2);
    buf_printf(&expected, "%256d<binary>%65536d<binary>", 1, 2);
    expect_parsed(bytes.data, bytes.len, expected.data);
    expect_parsed(BYTES("\x82\x7f\x7f\xff\xff\xff\xff\xff\xff\xffno end"), "no end");
    buf_free(&bytes);
    buf_free(&expected);
}

static void what_a_server_may_not_send_is_a_violation(void **state)
{
    (void)state;
    expect_parsed(BYTES("\x81\x81maskx"), "<violation>");
    expect_parsed(BYTES("\xc1\x00"), "<violation>"); /* a reserved bit */
    expect_parsed(BYTES("\x83\x00"), "<violation>"); /* reserved opcodes */
    expect_parsed(BYTES("\x8b\x00"), "<violation>");
    expect_parsed(BYTES("\x09\x00"), "<violation>");         /* a ping in fragments */
    expect_parsed(BYTES("\x89\x7e\x00\x7e"), "<violation>"); /* a ping of 126 bytes */
    expect_parsed(BYTES("\x80\x00"), "<violation>");         /* nothing to continue */
    expect_parsed(BYTES("\x01\x01x\x81\x00"), "x<violation>");
}

static void frames_are_masked_in_place(void **state)
{
    (void)state;
    static const uint8_t key[] = {0x37, 0xfa, 0x21, 0x3d};
    static uint8_t space[FRAME_HEADER_MAX + 65536];
    uint32_t mask;
    memcpy(&mask, key, sizeof mask);
    struct frame hello = {FRAME_TEXT, (const uint8_t *)"Hello", 5, true, true};
    assert_int_equal(frame_encode(space, &hello, mask), 11);
    assert_memory_equal(space, "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", 11);

    const size_t sizes[][2] = {{0, 6}, {33, 6}, {125, 6}, {126, 8}, {65535, 8}, {65536, 14}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t len = sizes[i][0], header = sizes[i][1];
        for (size_t at = 0; at < len; at++)
            space[FRAME_HEADER_MAX + at] = at % 251;
        struct frame piece = {FRAME_BINARY, space + FRAME_HEADER_MAX, len, false, false};
        assert_int_equal(frame_encode(space, &piece, mask), header + len);
        assert_int_equal(space[0], 0);
        for (size_t at = 0; at < len; at++)
            assert_int_equal(space[header + at] ^ key[at % 4], at % 251);
    }
}

static bool accepts(const char *text)
{
    struct upgrade_answer answer;
    assert_true(upgrade_read_head(text, NONCE, &answer));
    return answer.is_accepted;
}

static void only_the_right_key_completes_the_upgrade(void **state)
{
    (void)state;
    struct buf request = {0};
    upgrade_put_request(&request, "https://host:8/path?q", "A: b\r\n", NONCE);
    assert_ptr_equal(strstr(request.data, "GET /path?q HTTP/1.1\r\nHost: host:8\r\n"),
                     request.data);
    assert_non_null(strstr(request.data, "\r\nA: b\r\n"));
    assert_non_null(strstr(request.data, "\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"));
    buf_free(&request);

    assert_false(upgrade_read_head("HTTP/1.1 101 OK\r\n\r", NONCE, &(struct upgrade_answer){0}));
    assert_true(accepts("HTTP/1.1 101 OK\r\nsec-websocket-accept:\t" ACCEPT " \r\n\r\n\x81"));
    assert_false(accepts("HTTP/1.1 200 OK\r\nSec-WebSocket-Accept: " ACCEPT "\r\n\r\n"));
    assert_false(accepts("HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: " ACCEPT "x\r\n\r\n"));
    assert_false(accepts("HTTP/1.1 101 OK\r\n\r\nSec-WebSocket-Accept: " ACCEPT "\r\n"));
    assert_false(accepts("HTTP/1.\r\n\r\n"));
    assert_false(accepts("\r\n\r\n"));
}

static void expect_body(const char *rest, bool is_whole, const char *expected)
{
    struct buf text = {0}, body = {0};
    struct upgrade_answer answer;
    buf_printf(&text, "HTTP/1.1 502 Bad Gateway\r\n%s", rest);
    assert_true(upgrade_read_head(text.data, NONCE, &answer) && answer.status == 502);
    assert_int_equal(upgrade_read_body(text.data, &answer, &body), is_whole);
    assert_string_equal(buf_text(&body), expected);
    buf_free(&text);
    buf_free(&body);
}

static void a_refusal_gives_as_much_of_its_body_as_has_come(void **state)
{
    (void)state;
    expect_body("Content-Length: 4\r\n\r\ngone", true, "gone");
    expect_body("Content-Length: 4\r\n\r\ngo", false, "go");
    expect_body("\r\ngone", false, "gone");
    expect_body("Transfer-Encoding: chunked\r\n\r\n2\r\ngo\r\n2;x\r\nne\r\n0\r\n\r\n", true,
                "gone");
    expect_body("Transfer-Encoding: chunked\r\n\r\n2\r\ngo\r", false, "go");
    expect_body("Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\ngo", false, "go");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fragments_and_control_frames_interleave),
        cmocka_unit_test(lengths_take_one_three_or_nine_bytes),
        cmocka_unit_test(what_a_server_may_not_send_is_a_violation),
        cmocka_unit_test(frames_are_masked_in_place),
        cmocka_unit_test(only_the_right_key_completes_the_upgrade),
        cmocka_unit_test(a_refusal_gives_as_much_of_its_body_as_has_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
