/* What a mux holds, and the ways to give it something to say. Streams are built on this, and mux.h
 * on both; all others include that. */
#ifndef PROTOCOL_WIRE_MUX_STATE_H
#define PROTOCOL_WIRE_MUX_STATE_H

#include "protocol/base/json.h"
#include "protocol/wire/budget.h"
#include "protocol/wire/outbox.h"
#include "protocol/wire/wire.h"

#define MUX_CREDIT_LEN  32 /* a frame of credit; mux.h has its layout */
#define REPORT_DELAY_MS 20

struct mux;

struct mux_ops {
    /* A message has arrived; it holds only during the call. `seq` is 0 for one outside the
     * sequence, such as the hello. */
    void (*message)(struct mux *mux, uint64_t seq, struct json message);
    /* mux_poll() or mux_timeout() has something new. Must not call them from within. */
    void (*wake)(struct mux *mux);
};

struct mux {
    const struct mux_ops *ops;
    struct budget *budget; /* shared by the windows of receiving streams */
    uint64_t ping_interval;
    bool connected;
    bool failed; /* out of memory where it could not be reported: the conversation is over */

    struct outbox outbox;
    uint64_t received_seq, reported_seq;
    size_t unreported_bytes;

    struct list streams;
    struct list sendable;   /* sending streams that may have both data and credit */
    struct list unreported; /* receiving streams whose progress the peer has not heard of */
    size_t stream_count;

    /* The message that is arriving. */
    struct buf text;
    struct json_doc doc;
    uint8_t head[MUX_CREDIT_LEN];
    size_t head_len;
    uint64_t data_seen;

    /* `now` is the transport's clock with its jumps and freezes taken out. */
    uint64_t now, clock;
    uint64_t heard_at, ping_at, report_at;
    uint64_t slack_ms; /* its owner may set this: our windows hold that much beyond a round trip */
    uint64_t round_trip; /* the shortest seen on this connection; 0 until one is */
    bool ping_due, report_due, report_pending;
};

/* Queues {"seq": N, "op": op, members} and returns N; `members` may be NULL. Returns 0, and sends
 * nothing, if the message is too long or memory is short. */
uint64_t mux_send(struct mux *mux, const char *op, const struct buf *members);

/* Reports progress now, without waiting to batch it. */
void mux_report(struct mux *mux);
/* Reports progress within `delay`, together with whatever else happens by then. */
void mux_report_within(struct mux *mux, uint64_t delay);

#endif
