/* Two muxes, `near` and `far`, with the test in between, for the tests of the mux and its streams.
 * A test may join them, or play the peer of one itself. Include this after cmocka. */
#ifndef TESTS_UNIT_PEERS_H
#define TESTS_UNIT_PEERS_H

#include <string.h>

#include "protocol/wire/mux.h"

#define PING_MS     1000
#define BUDGET_SIZE (16 * MIB)
#define HOUR_MS     (60 * MINUTE_MS)

#define peers_test(name) cmocka_unit_test_setup_teardown(name, connect_peers, reset_peers)

struct peer {
    struct mux mux;
    struct budget budget;
    struct buf heard; /* the "op" of each message that came, with a space after it */
    struct stream stream, other;
};

static struct peer near, far;
static uint8_t space[FRAME_MAX];

static inline void note_message(struct mux *mux, uint64_t seq, struct json message)
{
    (void)seq;
    buf_printf(&CONTAINER_OF(mux, struct peer, mux)->heard, "%s ",
               json_text_or(json_get(message, "op"), "?"));
}

static inline void ignore_wake(struct mux *mux)
{
    (void)mux;
}

static inline void connect_peer(struct peer *peer)
{
    static const struct mux_ops ops = {.message = note_message, .wake = ignore_wake};
    *peer = (struct peer){.budget.left = BUDGET_SIZE};
    mux_init(&peer->mux, &ops, &peer->budget, PING_MS, 100 * HOUR_MS);
    mux_connect(&peer->mux);
}

static inline int connect_peers(void **state)
{
    (void)state;
    connect_peer(&near);
    connect_peer(&far);
    return 0;
}

static inline bool reset_peer(struct peer *peer)
{
    mux_reset(&peer->mux, NULL);
    stream_close(&peer->stream, NULL);
    stream_close(&peer->other, NULL);
    buf_free(&peer->heard);
    return peer->budget.left == BUDGET_SIZE;
}

/* Every test must leave the budgets whole. */
static inline int reset_peers(void **state)
{
    (void)state;
    return !reset_peer(&near) + !reset_peer(&far);
}

static inline void reconnect(void)
{
    mux_disconnect(&near.mux);
    mux_disconnect(&far.mux);
    mux_connect(&near.mux);
    mux_connect(&far.mux);
}

static inline void pass_time(struct peer *peer, uint64_t ms)
{
    mux_advance(&peer->mux, peer->mux.clock + ms);
}

/* Takes all that `from` has to send, and gives it to `to` unless that is NULL. Pings are not
 * answered. Returns the number of frames. */
static inline size_t carry(struct peer *from, struct peer *to)
{
    size_t count = 0;
    for (struct frame frame; mux_poll(&from->mux, space, sizeof space, &frame); count++)
        if (to)
            assert_null(mux_feed(&to->mux, &frame));
    return count;
}

/* Carries frames both ways, batched reports too, until neither has anything to say. */
static inline void settle(void)
{
    do {
        mux_report(&near.mux);
        mux_report(&far.mux);
    } while (carry(&near, &far) + carry(&far, &near) > 0);
}

static inline const char *feed(struct peer *to, enum frame_kind kind, const void *data, size_t len)
{
    return mux_feed(&to->mux, &(struct frame){kind, data, len, true, true});
}

static inline const char *feed_text(struct peer *to, const char *text)
{
    return feed(to, FRAME_TEXT, text, strlen(text));
}

#endif
