/* The mux's messages and its sense of time. The simulation covers what a bad network does. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/peers.h"

static const char *next_text(struct peer *peer, size_t size)
{
    struct frame frame;
    do
        if (!mux_poll(&peer->mux, space, size, &frame))
            return "";
    while (frame.kind != FRAME_TEXT);
    space[frame.len] = '\0';
    return (const char *)space;
}

/* Sends a message whose text is exactly `len` bytes long, if its number has one digit. */
static uint64_t send_sized(const char *op, size_t len)
{
    struct buf members = {0};
    size_t frame_len = strlen("{\"seq\":1,\"op\":\"\",\"x\":\"\"}") + strlen(op);
    buf_printf(&members, "\"x\":\"%*s\"", (int)(len - frame_len), "");
    uint64_t seq = mux_send(&near.mux, op, &members);
    buf_free(&members);
    return seq;
}

static void a_message_is_sent_again_until_it_is_acknowledged(void **state)
{
    (void)state;
    assert_int_equal(mux_send(&near.mux, "a", NULL), 1);
    assert_int_equal(mux_send(&near.mux, "b", NULL), 2);
    assert_string_equal(next_text(&near, 64), "{\"seq\":1,\"op\":\"a\"}");
    carry(&near, NULL);
    assert_null(feed_text(&near, "{\"op\":\"ack\",\"through\":1}"));
    reconnect();
    assert_string_equal(next_text(&near, 64), "{\"seq\":2,\"op\":\"b\"}");
    assert_null(feed_text(&near, "{\"op\":\"ack\",\"through\":2}"));
    assert_null(feed_text(&near, "{\"op\":\"ack\",\"through\":1}"));
    reconnect();
    assert_string_equal(next_text(&near, 64), "");
    assert_int_equal(near.mux.outbox.bytes, 0);
}

static void a_repeat_is_acknowledged_but_not_handled(void **state)
{
    (void)state;
    mux_send(&near.mux, "a", NULL);
    carry(&near, &far);
    mux_report(&far.mux);
    carry(&far, NULL);
    reconnect();
    mux_send(&near.mux, "b", NULL);
    settle();
    assert_string_equal(buf_text(&far.heard), "a b ");
    assert_int_equal(near.mux.outbox.bytes, 0);
}

static void acknowledgements_are_batched(void **state)
{
    (void)state;
    carry(&far, NULL);
    mux_send(&near.mux, "a", NULL);
    mux_send(&near.mux, "b", NULL);
    carry(&near, &far);
    assert_string_equal(next_text(&far, 64), "");
    assert_in_range(mux_timeout(&far.mux), 1, 50);
    pass_time(&far, mux_timeout(&far.mux));
    assert_string_equal(next_text(&far, 64), "{\"op\":\"ack\",\"through\":2}");
}

static void a_withdrawn_message_keeps_its_number_but_does_nothing(void **state)
{
    (void)state;
    uint64_t seq = send_sized("a", 500);
    mux_send(&near.mux, "b", NULL);
    outbox_withdraw(&near.mux.outbox, seq);
    outbox_withdraw(&near.mux.outbox, 99);
    settle();
    assert_string_equal(buf_text(&far.heard), "b ");
    assert_int_equal(near.mux.outbox.bytes, 0);
}

static void a_half_sent_message_is_finished_whatever_happens(void **state)
{
    (void)state;
    carry(&near, NULL);
    uint64_t seq = send_sized("a", 500);
    struct frame frame;
    assert_true(mux_poll(&near.mux, space, 64, &frame) && frame.first && !frame.last);
    assert_null(mux_feed(&far.mux, &frame));

    outbox_withdraw(&near.mux.outbox, seq);
    assert_null(feed_text(&near, "{\"op\":\"ack\",\"through\":1}"));
    mux_send(&far.mux, "b", NULL);
    carry(&far, &near);
    pass_time(&near, PING_MS); /* a ping and an ack are now due */
    carry(&near, &far);
    assert_string_equal(buf_text(&far.heard), "a ");
}

static void a_message_may_be_4_mib_and_no_more(void **state)
{
    (void)state;
    assert_int_equal(send_sized("over", MESSAGE_MAX + 1), 0);
    assert_int_equal(mux_send(&near.mux, "failed", &(struct buf){.failed = true}), 0);
    assert_int_equal(send_sized("full", MESSAGE_MAX), 1);
    assert_int_equal(near.mux.outbox.bytes, MESSAGE_MAX);
    settle();
    assert_string_equal(buf_text(&far.heard), "full ");
    assert_true(far.mux.text.capacity + far.mux.doc.decoded_capacity < MIB);

    struct frame piece = {.kind = FRAME_TEXT, .data = space, .len = FRAME_MAX};
    for (size_t len = 0; len < MESSAGE_MAX; len += FRAME_MAX)
        assert_null(mux_feed(&far.mux, &piece));
    piece.len = 1;
    assert_string_equal(mux_feed(&far.mux, &piece), "a message is longer than 4 MiB");
}

static void a_message_may_have_32_levels_and_no_more(void **state)
{
    (void)state;
    for (int arrays = 31; arrays <= 32; arrays++) {
        struct buf text = {0};
        buf_printf(&text, "{\"a\":%.*s%.*s}", arrays, "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", arrays,
                   "]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]");
        assert_int_equal(feed_text(&far, text.data) == NULL, arrays == 31);
        buf_free(&text);
    }
}

static void a_violation_costs_only_the_connection(void **state)
{
    (void)state;
    const char *bad[] = {"",
                         "[]",
                         "{",
                         "{\"seq\":0}",
                         "{\"seq\":\"1\"}",
                         "{\"seq\":-1}",
                         "{\"seq\":2,\"op\":\"a\"}",
                         "{\"op\":\"ack\"}",
                         "{\"op\":\"ack\",\"through\":1}"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        if (!feed_text(&far, bad[i]))
            fail_msg("accepted: %s", bad[i]);
        reconnect();
    }
    assert_non_null(feed(&far, FRAME_BINARY, "\1\0\0", 3));
    reconnect();
    assert_non_null(feed(&far, FRAME_BINARY, NULL, 0));
    reconnect();
    mux_send(&near.mux, "a", NULL);
    settle();
    assert_string_equal(buf_text(&far.heard), "a ");
}

static void what_a_later_version_may_send_is_ignored(void **state)
{
    (void)state;
    assert_null(feed(&far, FRAME_BINARY, (uint8_t[40]){99}, 40));
    assert_null(feed_text(&far, "{\"seq\":1,\"op\":\"noop\",\"new\":[1]}"));
    assert_null(feed_text(&far, "{\"op\":\"unnumbered\"}"));
    assert_string_equal(buf_text(&far.heard), "unnumbered ");
}

static void silence_kills_the_link_after_three_pings(void **state)
{
    (void)state;
    carry(&near, NULL);
    for (int i = 0; i < MUX_SILENT_PINGS; i++) {
        assert_false(mux_is_dead(&near.mux));
        assert_int_equal(mux_timeout(&near.mux), PING_MS);
        pass_time(&near, PING_MS);
        assert_int_equal(carry(&near, NULL), 1);
    }
    assert_true(mux_is_dead(&near.mux));
    feed(&near, FRAME_PING, NULL, 0);
    assert_false(mux_is_dead(&near.mux));
}

static void an_hours_freeze_or_a_clock_jump_expires_nothing(void **state)
{
    (void)state;
    pass_time(&near, PING_MS - 1);
    pass_time(&near, HOUR_MS);
    assert_false(mux_is_dead(&near.mux));

    mux_advance(&far.mux, far.mux.clock - HOUR_MS);
    assert_int_equal(mux_silence(&far.mux), 0);
    assert_int_equal(mux_timeout(&far.mux), PING_MS);
    for (int i = 0; i < MUX_SILENT_PINGS; i++)
        pass_time(&far, PING_MS);
    assert_true(mux_is_dead(&far.mux)); /* and real silence still counts afterwards */
}

static void only_an_honest_pong_measures_the_round_trip(void **state)
{
    (void)state;
    struct frame ping;
    assert_true(mux_poll(&near.mux, space, sizeof space, &ping) && ping.kind == FRAME_PING);
    pass_time(&near, 70);
    feed(&near, FRAME_PONG, "future..", 8);
    feed(&near, FRAME_PONG, NULL, 0);
    assert_int_equal(near.mux.round_trip, 0);
    feed(&near, FRAME_PONG, ping.data, ping.len);
    pass_time(&near, 70);
    feed(&near, FRAME_PONG, ping.data, ping.len);
    assert_int_equal(near.mux.round_trip, 70);
}

static void a_reset_forgets_the_conversation(void **state)
{
    (void)state;
    mux_send(&near.mux, "a", NULL);
    stream_open(&near.stream, &near.mux, 1, STREAM_RECEIVES, 0, NULL);
    settle();
    mux_send(&near.mux, "never", NULL);

    struct fault why;
    fault_set(&why, FAULT_OUTCOME_UNKNOWN, "restarted");
    mux_reset(&near.mux, &why);
    mux_reset(&far.mux, NULL);
    assert_true(near.stream.peer_closed && fault_is(&near.stream.fault, FAULT_OUTCOME_UNKNOWN));
    reconnect();
    assert_int_equal(mux_send(&near.mux, "b", NULL), 1);
    settle();
    assert_string_equal(buf_text(&far.heard), "a b ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        peers_test(a_message_is_sent_again_until_it_is_acknowledged),
        peers_test(a_repeat_is_acknowledged_but_not_handled),
        peers_test(acknowledgements_are_batched),
        peers_test(a_withdrawn_message_keeps_its_number_but_does_nothing),
        peers_test(a_half_sent_message_is_finished_whatever_happens),
        peers_test(a_message_may_be_4_mib_and_no_more),
        peers_test(a_message_may_have_32_levels_and_no_more),
        peers_test(a_violation_costs_only_the_connection),
        peers_test(what_a_later_version_may_send_is_ignored),
        peers_test(silence_kills_the_link_after_three_pings),
        peers_test(an_hours_freeze_or_a_clock_jump_expires_nothing),
        peers_test(only_an_honest_pong_measures_the_round_trip),
        peers_test(a_reset_forgets_the_conversation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
