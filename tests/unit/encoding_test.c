/* UTF-8, hex, base64, the hashes and the names of signals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <string.h>

#include "protocol/base/crc32c.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"
#include "protocol/base/signals.h"

static void utf8_accepts_every_scalar_and_no_surrogate(void **state)
{
    (void)state;
    char text[4];
    for (uint32_t point = 0; point <= 0x110000; point++) {
        size_t len = utf8_encode(point, text);
        bool is_scalar = (point < 0xD800 || point > 0xDFFF) && point <= 0x10FFFF;
        assert_int_equal(utf8_char_len(text, len), is_scalar ? len : 0);
        assert_int_equal(utf8_char_len(text, len - 1), 0);
    }
    assert_memory_equal(text, "\xe2\x82\xac", utf8_encode(0x20AC, text));
    assert_memory_equal(text, "\xf0\x9f\x98\x80", utf8_encode(0x1F600, text));
}

static void utf8_refuses_overlong_and_stray_bytes(void **state)
{
    (void)state;
    const char *bad[] = {"\x80",         "\xc0\x80",         "\xc1\xbf",
                         "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf", "\xf5\x80\x80\x80",
                         "\xff",         "\xe2\x82z",        "\xf0\x9f\x98z",
                         "ok\xe2\x82"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(utf8_is_valid(bad[i], strlen(bad[i])));
    assert_true(utf8_is_valid("a\0\xe2\x82\xac", 5));
}

static void defused_text_has_no_control_codes(void **state)
{
    (void)state;
    char text[] = "a\x1b[2J\r\0\x7f\xc2\x9b\x9b\n\t\xc2\xa0\xe2\x82\xac\xe2\x82";
    text_defuse(text, sizeof text - 1);
    assert_string_equal(text, "a?[2J??????\n\t\xc2\xa0\xe2\x82\xac??");
    char line[] = "a\nb\tc\r";
    text_defuse_line(line);
    assert_string_equal(line, "a b c?");
}

static void hex_goes_both_ways(void **state)
{
    (void)state;
    char text[7];
    uint8_t bytes[3];
    assert_true(hex_decode("00Af9e", bytes, 3));
    hex_encode(bytes, 3, text);
    assert_string_equal(text, "00af9e");
    assert_false(hex_decode("00af9", bytes, 3) || hex_decode("00af9e0", bytes, 3) ||
                 hex_decode("00ag9e", bytes, 3));
    int digits = 0;
    for (int c = 0; c < 256; c++)
        digits += hex_digit((char)c) >= 0;
    assert_int_equal(digits, 22);
}

static void base64_matches_rfc_4648(void **state)
{
    (void)state;
    const char *vectors[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        struct buf text = {0};
        size_t len;
        assert_true(base64_encode(&text, "foobar", i));
        assert_string_equal(text.data, vectors[i]);
        assert_true(base64_decode(text.data, text.len, text.data, &len));
        assert_true(len == i && memcmp(text.data, "foobar", i) == 0);
        buf_free(&text);
    }
}

static void base64_needs_no_padding_but_refuses_strays(void **state)
{
    (void)state;
    const char *bad[] = {"Z", "Zm9vY", "Zg===", "Zg==Zg==", "Zm 9v", "Zm9v\n", "-_-_"};
    char out[8];
    size_t len;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(base64_decode(bad[i], strlen(bad[i]), out, &len));
    assert_true(base64_decode("+/8", 3, out, &len) && len == 2);
    assert_memory_equal(out, "\xfb\xff", 2);
}

static void expect_sha256(const char *piece, size_t times, const char *expected)
{
    struct sha256 hash;
    uint8_t digest[SHA256_LEN];
    char hex[SHA256_HEX_LEN + 1];
    sha256_init(&hash);
    for (size_t i = 0; i < times; i++)
        sha256_add(&hash, piece, strlen(piece));
    sha256_finish(&hash, digest);
    hex_encode(digest, sizeof digest, hex);
    assert_string_equal(hex, expected);
}

static void sha256_matches_the_nist_examples(void **state)
{
    (void)state;
    expect_sha256("", 1, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    expect_sha256("abc", 1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    expect_sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1,
                  "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    expect_sha256("aaaaaaaaaa", 100000,
                  "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

/* The expected values are those of coreutils' sha256sum. */
static void sha256_pads_at_the_edges_of_a_block(void **state)
{
    (void)state;
    expect_sha256("a", 55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318");
    expect_sha256("a", 63, "7d3e74a05d7db15bce4ad9ec0658ea98e3f06eeecf16b4c6fff2da457ddc2f34");
    expect_sha256("a", 64, "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb");
}

static void sha256_is_that_of_the_portable_code(void **state)
{
    (void)state;
    struct sha256 hash, portable;
    uint8_t block[sizeof hash.block];
    sha256_init(&hash);
    sha256_init(&portable);
    for (size_t i = 0; i < 100; i++) {
        for (size_t at = 0; at < sizeof block; at++)
            block[at] = (uint8_t)(i * at + 7 * at + i);
        sha256_add(&hash, block, sizeof block);
        sha256_block_portable(portable.state, block);
    }
    assert_memory_equal(hash.state, portable.state, sizeof hash.state);
}

static void sha256_equal_sees_every_byte(void **state)
{
    (void)state;
    uint8_t a[SHA256_LEN], b[SHA256_LEN];
    sha256_of("x", 1, a);
    sha256_of("x", 1, b);
    assert_true(sha256_equal(a, b));
    for (size_t i = 0; i < SHA256_LEN; i++) {
        b[i] ^= 0x80;
        assert_false(sha256_equal(a, b));
        b[i] ^= 0x80;
    }
}

static void expect_crc(const void *data, size_t len, uint32_t expected)
{
    assert_int_equal(crc32c_portable(0, data, len), expected);
    for (size_t cut = 0; cut <= len; cut++)
        assert_int_equal(crc32c(crc32c(0, data, cut), (const char *)data + cut, len - cut),
                         expected);
}

static void crc32c_matches_rfc_3720_however_it_is_split(void **state)
{
    (void)state;
    uint8_t block[32];
    expect_crc("123456789", 9, 0xE3069283);
    expect_crc(memset(block, 0, sizeof block), sizeof block, 0x8A9136AA);
    expect_crc(memset(block, 0xFF, sizeof block), sizeof block, 0x62A8AB43);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (uint8_t)i;
    expect_crc(block, sizeof block, 0x46DD794E);
}

static void crc32c_of_long_data_is_that_of_the_portable_code(void **state)
{
    (void)state;
    static uint8_t data[100 * KIB];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i * i / 251);
    for (size_t len = 0; len < sizeof data; len += 4 * KIB) {
        for (size_t odd = 0; odd < 3; odd++)
            assert_int_equal(crc32c((uint32_t)len, data + odd, len + odd),
                             crc32c_portable((uint32_t)len, data + odd, len + odd));
    }
}

static void signals_have_linuxs_numbers(void **state)
{
    (void)state;
    char name[SIGNAL_NAME_SIZE];
    for (int number = 1; number <= 64; number++)
        assert_int_equal(signal_number(signal_name(number, name)), number);
    assert_int_equal(signal_number("SIGTERM"), SIGTERM);
    assert_int_equal(signal_number("sigusr1"), SIGUSR1);
    assert_int_equal(signal_number("winch"), SIGWINCH);
    assert_int_equal(signal_number("9"), SIGKILL);
    assert_string_equal(signal_name(SIGSYS, name), "SYS");
    assert_string_equal(signal_name(INT32_MIN, name), "-2147483648");
    const char *bad[] = {"", "SIG", "0", "65", "-9", "9 ", "TERMINATE"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(signal_number(bad[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf8_accepts_every_scalar_and_no_surrogate),
        cmocka_unit_test(utf8_refuses_overlong_and_stray_bytes),
        cmocka_unit_test(defused_text_has_no_control_codes),
        cmocka_unit_test(hex_goes_both_ways),
        cmocka_unit_test(base64_matches_rfc_4648),
        cmocka_unit_test(base64_needs_no_padding_but_refuses_strays),
        cmocka_unit_test(sha256_matches_the_nist_examples),
        cmocka_unit_test(sha256_pads_at_the_edges_of_a_block),
        cmocka_unit_test(sha256_is_that_of_the_portable_code),
        cmocka_unit_test(sha256_equal_sees_every_byte),
        cmocka_unit_test(crc32c_matches_rfc_3720_however_it_is_split),
        cmocka_unit_test(crc32c_of_long_data_is_that_of_the_portable_code),
        cmocka_unit_test(signals_have_linuxs_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
