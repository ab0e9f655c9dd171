/* How windows tune themselves on a link with a rate and a delay, in simulated time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/unit/peers.h"

#define PACKET      (16 * KIB)
#define RECORD_SIZE (FRAME_MAX - STREAM_HEADER_LEN)

enum { BULK_UP = 1, BULK_DOWN };

struct packet {
    struct list node;
    double due;
    struct frame piece;
    uint8_t data[];
};

/* One direction of the link: a queue without a limit, as socket buffers nearly are. */
struct lane {
    struct peer *from, *to;
    struct list packets;
    double free_at;
    size_t reader_unit; /* the receiver consumes only whole ones, as it does records */
    bool is_silent;
};

static struct {
    double now, bytes_per_ms, delay;
    struct lane up, down;
} path;

static const struct lane *lane_of(const struct stream *stream)
{
    return stream->id == BULK_UP ? &path.up : &path.down;
}

static size_t fetch_anything(struct stream *stream, uint64_t offset, void *out, size_t len)
{
    (void)offset, (void)out;
    return lane_of(stream)->is_silent ? 0 : len;
}

static void take_anything(struct stream *stream, const uint8_t *data, size_t len)
{
    (void)data, (void)len;
    size_t unit = lane_of(stream)->reader_unit;
    stream_consume(stream, stream->position - stream->position % unit);
}

static void flood(struct lane *lane, uint32_t id, size_t reader_unit)
{
    static const struct stream_ops ops = {.fetch = fetch_anything, .deliver = take_anything};
    lane->reader_unit = reader_unit;
    stream_open(&lane->from->other, &lane->from->mux, id, STREAM_SENDS, 0, &ops);
    stream_open(&lane->to->stream, &lane->to->mux, id, STREAM_RECEIVES, 0, &ops);
    stream_need_window(&lane->to->stream, reader_unit);
    stream_wake(&lane->from->other);
}

static double queue_ms(const struct lane *lane)
{
    return lane->free_at > path.now ? lane->free_at - path.now : 0;
}

static void enqueue(struct lane *lane, const struct frame *frame)
{
    for (size_t at = 0; at < frame->len; at += PACKET) {
        size_t len = min_u64(frame->len - at, PACKET);
        struct packet *packet = malloc(sizeof *packet + len);
        assert_non_null(packet);
        lane->free_at = path.now + queue_ms(lane) + (double)len / path.bytes_per_ms;
        *packet = (struct packet){
            .due = lane->free_at + path.delay,
            .piece = {frame->kind, packet->data, len, at == 0, at + len == frame->len}};
        memcpy(packet->data, frame->data + at, min_u64(len, 64)); /* nobody looks further */
        list_append(&lane->packets, &packet->node);
    }
}

static void run_lane(struct lane *lane, struct lane *back)
{
    for (struct frame frame; mux_poll(&lane->from->mux, space, sizeof space, &frame);)
        enqueue(lane, &frame);
    LIST_EACH (struct packet, packet, &lane->packets, node) {
        if (packet->due > path.now)
            break;
        assert_null(mux_feed(&lane->to->mux, &packet->piece));
        if (packet->piece.kind == FRAME_PING) {
            packet->piece.kind = FRAME_PONG;
            enqueue(back, &packet->piece);
        }
        list_remove(&packet->node);
        free(packet);
    }
}

/* Returns the longest that a keystroke and its echo would have waited in the queues. */
static uint64_t run_for(int ms)
{
    double up_waits[1024] = {0}; /* by the millisecond in which the keystroke arrives */
    double worst = 0;
    for (int i = 0; i < ms; i++) {
        path.now++;
        pass_time(&near, 1);
        pass_time(&far, 1);
        run_lane(&path.up, &path.down);
        run_lane(&path.down, &path.up);
        up_waits[(size_t)(path.now + queue_ms(&path.up) + path.delay) % 1024] = queue_ms(&path.up);
        double wait = up_waits[(size_t)path.now % 1024] + queue_ms(&path.down);
        up_waits[(size_t)path.now % 1024] = 0;
        worst = wait > worst ? wait : worst;
    }
    return (uint64_t)worst;
}

static void lay_path(double megabits, int round_trip_ms)
{
    path.now = 0;
    path.bytes_per_ms = megabits * 1e6 / 8 / 1000;
    path.delay = round_trip_ms / 2.0;
    run_for(2 * round_trip_ms);
}

static int connect_lanes(void **state)
{
    path.up = (struct lane){.from = &near, .to = &far};
    path.down = (struct lane){.from = &far, .to = &near};
    list_init(&path.up.packets);
    list_init(&path.down.packets);
    return connect_peers(state);
}

static int drop_lanes(void **state)
{
    LIST_EACH (struct packet, packet, &path.up.packets, node)
        free(packet);
    LIST_EACH (struct packet, packet, &path.down.packets, node)
        free(packet);
    return reset_peers(state);
}

static void floods_both_ways_fill_the_link_and_build_no_long_queue(void **state)
{
    (void)state;
    lay_path(100, 50);
    flood(&path.up, BULK_UP, 1);
    flood(&path.down, BULK_DOWN, RECORD_SIZE);
    run_for(3000);
    uint64_t up = far.stream.consumed, down = near.stream.consumed;
    assert_in_range(run_for(10000), 1, 40);
    uint64_t capacity = (uint64_t)(10000 * path.bytes_per_ms);
    assert_in_range(100 * (far.stream.consumed - up) / capacity, 80, 100);
    assert_in_range(100 * (near.stream.consumed - down) / capacity, 80, 100);
}

static void a_reader_of_records_soon_has_the_whole_window_on_a_long_fast_link(void **state)
{
    (void)state;
    lay_path(8000, 100);
    flood(&path.down, BULK_DOWN, RECORD_SIZE);
    run_for(1800);
    assert_int_equal(WINDOW_MIN + near.stream.window_share, WINDOW_MAX);
}

static void a_round_trip_that_was_measured_too_long_does_not_slow_the_opening(void **state)
{
    (void)state;
    lay_path(8000, 100);
    near.mux.round_trip += 5;
    flood(&path.down, BULK_DOWN, RECORD_SIZE);
    run_for(1800);
    assert_int_equal(WINDOW_MIN + near.stream.window_share, WINDOW_MAX);
}

static void a_stream_that_was_silent_opens_as_soon_as_a_new_one(void **state)
{
    (void)state;
    lay_path(8000, 100);
    flood(&path.down, BULK_DOWN, RECORD_SIZE);
    path.down.is_silent = true;
    run_for(1000);
    path.down.is_silent = false;
    stream_wake(&far.other);
    run_for(1800);
    assert_int_equal(WINDOW_MIN + near.stream.window_share, WINDOW_MAX);
}

static void a_window_that_has_settled_opens_quickly_when_the_link_speeds_up(void **state)
{
    (void)state;
    lay_path(20, 100);
    flood(&path.down, BULK_DOWN, RECORD_SIZE);
    run_for(5000);
    assert_in_range(near.stream.window_share, 1, MIB);
    path.bytes_per_ms *= 400;
    run_for(2000);
    assert_int_equal(WINDOW_MIN + near.stream.window_share, WINDOW_MAX);
}

#define path_test(name) cmocka_unit_test_setup_teardown(name, connect_lanes, drop_lanes)

int main(void)
{
    const struct CMUnitTest tests[] = {
        path_test(floods_both_ways_fill_the_link_and_build_no_long_queue),
        path_test(a_reader_of_records_soon_has_the_whole_window_on_a_long_fast_link),
        path_test(a_round_trip_that_was_measured_too_long_does_not_slow_the_opening),
        path_test(a_stream_that_was_silent_opens_as_soon_as_a_new_one),
        path_test(a_window_that_has_settled_opens_quickly_when_the_link_speeds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
