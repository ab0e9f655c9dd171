/* The link over a command: its envelopes, and the processes that it must not leave. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <gangway.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "protocol/wire/envelope.h"

static size_t seal(uint8_t *out, const char *text)
{
    size_t len = strlen(text);
    memcpy(out + ENVELOPE_HEAD_LEN, text, len);
    return envelope_seal(out, len);
}

static void a_stray_line_is_skipped_or_noticed_wherever_it_lands(void **state)
{
    (void)state;
    static const uint8_t stray[] = {'h', 'i', '\n'};
    uint8_t clean[64], noisy[sizeof clean + sizeof stray];
    size_t first = seal(clean, "first"), len = first + seal(clean + first, "other");
    for (size_t at = 0; at <= len; at++) {
        memcpy(noisy, clean, at);
        memcpy(noisy + at, stray, sizeof stray);
        memcpy(noisy + at + sizeof stray, clean + at, len - at);
        struct span input = {noisy, len + sizeof stray}, content;
        size_t count = 0;
        enum envelope_state found;
        while ((found = envelope_open(&input, &content)) == ENVELOPE_WHOLE) {
            assert_int_equal(content.len, 5);
            assert_memory_equal(content.data, count++ ? "other" : "first", 5);
        }
        bool is_between = at % first == 0;
        assert_int_equal(found, is_between ? ENVELOPE_PARTIAL : ENVELOPE_SPOILED);
        assert_int_equal(count, is_between ? 2 : at / first);
    }
}

static void part_of_an_envelope_is_kept_and_a_false_length_is_refused(void **state)
{
    (void)state;
    uint8_t bytes[32];
    struct span input, content;
    size_t len = seal(bytes, "text");
    for (size_t cut = 0; cut < len; cut++) {
        input = (struct span){bytes, cut};
        assert_int_equal(envelope_open(&input, &content), ENVELOPE_PARTIAL);
        assert_int_equal(input.len, cut);
    }
    store_u32(bytes + 4, 0xFFFF0000);
    input = (struct span){bytes, len};
    assert_int_equal(envelope_open(&input, &content), ENVELOPE_SPOILED);
}

static void expect_failure(const char *command, uint64_t give_up_ms, const char *words)
{
    gw_loop *loop;
    gw_client *client;
    gw_error error;
    const gw_client_options options = {
        .size = sizeof options, .command = command, .token = "secret", .give_up_ms = give_up_ms};
    assert_int_equal(gw_loop_new(NULL, &loop, &error), GW_OK);
    assert_int_equal(gw_connect(loop, &options, &client, &error), GW_ERR_UNREACHABLE);
    assert_non_null(strstr(error.message, words));
    gw_loop_free(loop);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void a_command_is_reaped_whether_it_fails_or_hangs(void **state)
{
    (void)state;
    expect_failure("echo it got >&2", 0, ": it got --framed");
    expect_failure("exec sleep 600 #", 100, "no answer");
}

static void an_application_may_ignore_its_children(void **state)
{
    (void)state;
    assert_true(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    expect_failure("echo it got >&2", 0, ": it got --framed");
    assert_true(signal(SIGCHLD, SIG_DFL) != SIG_ERR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_line_is_skipped_or_noticed_wherever_it_lands),
        cmocka_unit_test(part_of_an_envelope_is_kept_and_a_false_length_is_refused),
        cmocka_unit_test(a_command_is_reaped_whether_it_fails_or_hangs),
        cmocka_unit_test(an_application_may_ignore_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
