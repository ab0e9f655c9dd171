/* Streams: credit, windows, fairness, and what a peer may not do to one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/peers.h"

enum { ID = 7, OTHER_ID = 8 };

static uint8_t bulk[WINDOW_MAX];

/* `near` sends to `far`. */
static void open_both(uint64_t offset)
{
    stream_open(&near.stream, &near.mux, ID, STREAM_SENDS, offset, NULL);
    stream_open(&far.stream, &far.mux, ID, STREAM_RECEIVES, offset, NULL);
}

static const char *feed_data(struct peer *to, uint64_t offset, const void *data, size_t len)
{
    uint8_t frame[STREAM_HEADER_LEN + WINDOW_MIN + 1] = {1, 0, 0, 0, 0, 0, 0, ID};
    store_u64(frame + 8, offset);
    memcpy(frame + STREAM_HEADER_LEN, data, len);
    return feed(to, FRAME_BINARY, frame, STREAM_HEADER_LEN + len);
}

static const char *feed_credit(struct peer *to, uint64_t received, uint64_t consumed,
                               uint64_t limit)
{
    uint8_t frame[32] = {2, 0, 0, 0, 0, 0, 0, ID};
    store_u64(frame + 8, received);
    store_u64(frame + 16, consumed);
    store_u64(frame + 24, limit);
    return feed(to, FRAME_BINARY, frame, sizeof frame);
}

static void expect_read(const char *expected)
{
    char text[32] = "";
    stream_read(&far.stream, text, sizeof text - 1);
    assert_string_equal(text, expected);
}

static void small_work_needs_no_credit_and_the_end_waits_for_its_data(void **state)
{
    (void)state;
    open_both((uint64_t)1 << 40);
    assert_int_equal(stream_room(&near.stream), WINDOW_MIN);
    assert_true(stream_write(&near.stream, "hello", 5));
    stream_end(&near.stream, near.stream.ring.end);
    assert_int_equal(stream_room(&near.stream), 0);
    for (struct frame frame; mux_poll(&near.mux, space, sizeof space, &frame);) {
        assert_false(stream_is_complete(&far.stream));
        assert_null(mux_feed(&far.mux, &frame));
    }
    assert_true(stream_is_complete(&far.stream));
    expect_read("hello");
}

static void a_stalled_reader_holds_up_only_its_own_stream(void **state)
{
    (void)state;
    open_both(0);
    stream_open(&near.other, &near.mux, OTHER_ID, STREAM_SENDS, 0, NULL);
    stream_open(&far.other, &far.mux, OTHER_ID, STREAM_RECEIVES, 0, NULL);
    stream_write(&near.stream, bulk, MIB);
    stream_write(&near.other, bulk, MIB);
    do
        settle();
    while (stream_read(&far.other, bulk, sizeof bulk) > 0);
    assert_int_equal(far.other.consumed, MIB);
    assert_int_equal(far.stream.position, WINDOW_MIN);
    assert_int_equal(ring_len(&near.other.ring), 0);
}

static void messages_and_keystrokes_overtake_bulk_data(void **state)
{
    (void)state;
    struct frame frame;
    open_both(0);
    stream_open(&near.other, &near.mux, OTHER_ID, STREAM_SENDS, 0, NULL);
    settle();
    stream_write(&near.stream, bulk, WINDOW_MIN);
    assert_true(mux_poll(&near.mux, space, KIB, &frame));
    stream_write(&near.other, "k", 1);
    mux_send(&near.mux, "signal", NULL);
    assert_true(mux_poll(&near.mux, space, KIB, &frame) && frame.kind == FRAME_TEXT);
    assert_true(mux_poll(&near.mux, space, KIB, &frame));
    assert_int_equal(frame.len, 17);
    assert_memory_equal(frame.data, "\1\0\0\0\0\0\0\x08\0\0\0\0\0\0\0\0k", 17);
}

static void repeated_bytes_are_dropped(void **state)
{
    (void)state;
    open_both(0);
    assert_null(feed_data(&far, 0, "abc", 3));
    assert_null(feed_data(&far, 0, "ab", 2));
    assert_null(feed_data(&far, 1, "bcde", 4));
    expect_read("abcde");
}

static void a_reconnect_sends_only_what_was_lost(void **state)
{
    (void)state;
    open_both(0);
    stream_write(&near.stream, "abc", 3);
    carry(&near, &far);
    stream_write(&near.stream, "def", 3);
    carry(&near, NULL);
    reconnect();
    carry(&near, &far);
    assert_int_equal(far.stream.position, 3); /* the sender waits to be told */
    carry(&far, &near);
    assert_int_equal(near.stream.position, 3);
    settle();
    expect_read("abcdef");
}

static void a_connection_that_arrives_late_does_not_wedge_the_stream(void **state)
{
    (void)state;
    open_both(0);
    stream_write(&near.stream, "abc", 3);
    carry(&near, &far);
    reconnect();
    assert_null(feed_credit(&near, 0, 0, WINDOW_MIN)); /* written before "abc" had come */
    reconnect();
    stream_write(&near.stream, "def", 3);
    settle();
    expect_read("abcdef");
}

static void data_must_keep_to_its_credit_and_its_end(void **state)
{
    (void)state;
    open_both(0);
    assert_non_null(feed_data(&near, 0, "a", 1));
    assert_non_null(feed_data(&far, 1, "a", 1));
    assert_non_null(feed_data(&far, UINT64_MAX, "ab", 2));
    assert_non_null(feed_data(&far, 0, bulk, WINDOW_MIN + 1));
    assert_null(feed_data(&far, 0, bulk, WINDOW_MIN - 1));
    assert_non_null(feed_text(&far, "{\"seq\":1,\"op\":\"end\",\"stream\":7}"));
    reconnect();
    assert_non_null(feed_text(&far, "{\"seq\":2,\"op\":\"end\",\"stream\":7,\"offset\":1}"));
    reconnect();
    assert_null(feed_text(&far, "{\"seq\":3,\"op\":\"end\",\"stream\":7,\"offset\":65535}"));
    assert_non_null(feed_text(&far, "{\"seq\":4,\"op\":\"end\",\"stream\":7,\"offset\":65536}"));
    assert_non_null(feed_data(&far, WINDOW_MIN - 1, "a", 1));
    assert_int_equal(far.stream.position, WINDOW_MIN - 1);
}

static void credit_must_name_bytes_that_the_sender_still_has(void **state)
{
    (void)state;
    open_both(0);
    stream_write(&near.stream, "abcd", 4);
    carry(&near, NULL);
    assert_non_null(feed_credit(&far, 0, 0, 9));
    assert_non_null(feed_credit(&near, 5, 0, 9));
    assert_non_null(feed_credit(&near, 2, 3, 9));
    assert_null(feed_credit(&near, 2, 2, 9));
    reconnect();
    assert_non_null(feed_credit(&near, 1, 1, 9));
    assert_non_null(feed_credit(&near, 5, 2, 9));
    assert_null(feed_credit(&near, 2, 2, UINT64_MAX));
    assert_true(stream_room(&near.stream) <= WINDOW_MAX);
}

static void a_close_carries_its_reason_and_leaves_the_buffer_readable(void **state)
{
    (void)state;
    struct fault why;
    fault_set(&why, FAULT_DISK_FULL, "no room");
    open_both(0);
    stream_write(&near.stream, "abc", 3);
    carry(&near, &far);
    stream_close(&near.stream, &why);
    settle();
    assert_true(far.stream.peer_closed && fault_is(&far.stream.fault, FAULT_DISK_FULL));
    expect_read("abc");
}

static void closes_may_cross_each_other_and_data(void **state)
{
    (void)state;
    open_both(0);
    stream_close(&far.stream, NULL);
    stream_write(&near.stream, "abc", 3);
    carry(&near, &far);
    stream_close(&near.stream, NULL);
    settle();
    assert_int_equal(near.mux.stream_count + far.mux.stream_count, 0);
    assert_int_equal(near.heard.len + far.heard.len, 0);
}

static void windows_share_the_budget_and_an_absent_peer_gives_it_back(void **state)
{
    (void)state;
    open_both(0);
    stream_open(&far.other, &far.mux, OTHER_ID, STREAM_RECEIVES, 0, NULL);
    stream_want_window(&far.stream, SIZE_MAX);
    stream_want_window(&far.other, SIZE_MAX);
    stream_write(&near.stream, bulk, MIB);
    settle();
    assert_int_equal(far.stream.limit, WINDOW_MAX);
    assert_int_equal(far.stream.limit + far.other.limit, BUDGET_SIZE + 2 * WINDOW_MIN);
    mux_disconnect(&far.mux);
    assert_int_equal(far.budget.left, BUDGET_SIZE - (MIB - WINDOW_MIN));
}

static void a_window_that_is_needed_opens_when_the_budget_is_spent(void **state)
{
    (void)state;
    open_both(0);
    size_t others = 0;
    budget_settle(&far.budget, &others, SIZE_MAX);
    stream_write(&near.stream, bulk, MIB);
    settle();
    assert_int_equal(far.stream.position, WINDOW_MIN);
    stream_need_window(&far.stream, WINDOW_MIN + 1);
    pass_time(&far, 100);
    settle();
    assert_int_equal(far.stream.position, WINDOW_MIN + 1);
    budget_settle(&far.budget, &others, 0);
}

static void a_sender_with_little_memory_is_not_kept_waiting_by_a_wide_window(void **state)
{
    (void)state;
    open_both(0);
    stream_want_window(&far.stream, WINDOW_MAX);
    settle();
    stream_write(&near.stream, bulk, WINDOW_MIN);
    carry(&near, &far);
    stream_read(&far.stream, bulk, WINDOW_MIN);
    pass_time(&far, 1);
    carry(&far, &near);
    assert_int_equal(near.stream.consumed, WINDOW_MIN);
}

/* One round trip of 100 ms, in which the reader takes up to `appetite` bytes. Returns how many. */
static size_t round_trip(size_t appetite)
{
    stream_write(&near.stream, bulk, stream_room(&near.stream));
    carry(&near, &far);
    far.mux.round_trip = 100;
    pass_time(&far, 100);
    size_t len = stream_read(&far.stream, bulk, appetite);
    carry(&far, &near);
    return len;
}

static void the_window_follows_the_readers_pace(void **state)
{
    (void)state;
    open_both(0);
    for (size_t window = WINDOW_MIN; window < WINDOW_MAX;
         window += window + min_u64(window, FRAME_MAX))
        assert_int_equal(round_trip(WINDOW_MAX), window);
    assert_int_equal(round_trip(WINDOW_MAX), WINDOW_MAX);
    for (int i = 0; i < 80; i++)
        round_trip(256 * KIB);
    assert_in_range(far.stream.limit - far.stream.consumed, 256 * KIB, MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        peers_test(small_work_needs_no_credit_and_the_end_waits_for_its_data),
        peers_test(a_stalled_reader_holds_up_only_its_own_stream),
        peers_test(messages_and_keystrokes_overtake_bulk_data),
        peers_test(repeated_bytes_are_dropped),
        peers_test(a_reconnect_sends_only_what_was_lost),
        peers_test(a_connection_that_arrives_late_does_not_wedge_the_stream),
        peers_test(data_must_keep_to_its_credit_and_its_end),
        peers_test(credit_must_name_bytes_that_the_sender_still_has),
        peers_test(a_close_carries_its_reason_and_leaves_the_buffer_readable),
        peers_test(closes_may_cross_each_other_and_data),
        peers_test(windows_share_the_budget_and_an_absent_peer_gives_it_back),
        peers_test(a_window_that_is_needed_opens_when_the_budget_is_spent),
        peers_test(a_sender_with_little_memory_is_not_kept_waiting_by_a_wide_window),
        peers_test(the_window_follows_the_readers_pace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
