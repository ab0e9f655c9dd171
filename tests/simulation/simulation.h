/* A deterministic simulation of two clients and a bridge, each running the real protocol/ code over
 * a bad network with a fake clock. One seed decides everything in a schedule.
 *
 * network.c plays the transports and the faults, workload.c plays the owners of requests and
 * streams and checks what they get, and main.c takes turns between them. */
#ifndef TESTS_SIMULATION_H
#define TESTS_SIMULATION_H

#include "protocol/wire/mux.h"

#define CONNECTIONS_MAX 4 /* old ones linger, and may still deliver */
#define OPERATIONS_MAX  24

/* One direction of a connection: frames as bytes, which arrive in pieces of any size. */
struct wire {
    struct ring bytes;
    uint64_t breaks_at; /* nothing from this offset on ever arrives */
    bool breaks_loudly; /* the reader is told, and need not wait out the silence */
    uint64_t stalled_until;
    struct frame arriving; /* its `len` is what is still to come */
    bool has_header;
};

struct connection {
    struct wire up, down;
    bool awaits_bridge; /* its hello has not arrived */
};

struct end {
    struct mux mux;
    struct pair *pair;
    struct connection *connection;
    bool woken;
    uint64_t timer_at, frozen_until, clock_skew;
    struct list flows;
};

struct operation {
    enum { CALL, UPLOAD, DOWNLOAD } kind;
    enum { NOBODY, SENDER, RECEIVER } quitter;
    bool opens_on_reply; /* the client learns the stream's offset from the reply */
    bool withdrawn, owed_reply;
    uint64_t seq, reply_rank;
    uint64_t start, end, quit_at, consumed_at_close;
    int runs, replies, ends_closed;
};

/* A client, and the bridge's end of the conversation with it. */
struct pair {
    struct world *world;
    struct end client, bridge;
    struct budget client_budget;
    struct connection connections[CONNECTIONS_MAX];
    uint64_t dialled_at;

    struct operation operations[OPERATIONS_MAX];
    size_t planned, issued, next_to_run;
    uint64_t replies_sent, replies_seen;
};

/* What happened over all schedules, to show that the faults were real. */
struct tally {
    uint64_t operations, bytes, connections, cuts, cuts_in_frames, lost_replies, stalls;
    uint64_t clock_jumps, freezes, silent_deaths, late_connections;
};

struct world {
    uint64_t seed, random, now, ping_interval;
    bool calm; /* the faults are over, and everything must now finish */
    struct budget bridge_budget;
    struct pair pairs[2];
    struct tally *tally;
};

/* ---- main.c ---- */

uint64_t below(struct world *world, uint64_t bound);
/* From 1 to `max`, with each order of magnitude as likely as any other. */
uint64_t any_size(struct world *world, uint64_t max);
/* Ends the program, naming the seed, unless `holds`. */
void require(const struct world *world, bool holds, const char *complaint);

static inline bool one_in(struct world *world, uint64_t odds)
{
    return below(world, odds) == 0;
}

static inline bool is_client(const struct end *end)
{
    return end == &end->pair->client;
}

/* ---- network.c ---- */

void network_init(struct end *end, struct budget *budget);
void network_free(struct pair *pair);
/* One turn of an end's event loop: timers, dialling and sending. False if it is frozen. */
bool network_turn(struct end *end);
void network_deliver(struct end *reader, struct connection *connection);
void network_fault(struct pair *pair);

/* ---- workload.c ---- */

void workload_prepare(void);
void workload_message(struct mux *mux, uint64_t seq, struct json message);
void workload_turn(struct end *end);
bool workload_is_done(const struct pair *pair);

#endif
