/* The queues in which a process's requests wait out E2B's cap and rate limits, so that many threads
 * ask no more often than one would. There is one for each key and route, for as long as anyone has
 * a place in it. Its order is that in which the providers were made. The caller owns its place. */
#ifndef HOST_SANDBOX_E2B_QUEUE_H
#define HOST_SANDBOX_E2B_QUEUE_H

#include "host/sandbox/provider.h"

#define ACCOUNT_LEN 16

/* The route of all that wait for room under the cap. Unlike another, it has a queue before anyone
 * is refused, which keeps the first ones in order too. */
#define ROUTE_OF_ROOM "a sandbox"

/* Zero it, set the first part, and leave in the end. */
struct queue_place {
    gw_provider *provider;
    const char *method, *route; /* literals; the first may be NULL */
    /* When it no longer waits for others, by loop_now(): at the cap, and otherwise. */
    uint64_t cap_deadline, deadline;
    bool shielded;

    /* private */
    struct queue *queue;
    struct list link;
    atomic_bool is_nudged;
    bool is_waiting, has_pass;
    uint64_t refusals; /* the queue's, when its turn came */
};

/* A fingerprint of the key and the region, from which neither can be recovered. */
void queue_account(const gw_provider *provider, char account[ACCOUNT_LEN + 1]);

/* Waits until one request may be sent. One of the next two calls must tell what came of it. */
gw_code queue_wait(struct queue_place *place, gw_error *error);
/* It was not refused for a limit. */
void queue_note_answer(struct queue_place *place);
/* Nobody is to ask for `delay_ms`; at the cap, unless a sandbox ends sooner. It keeps its place. */
gw_code queue_note_refusal(struct queue_place *place, bool is_at_cap, uint64_t delay_ms,
                           gw_error *error);
void queue_leave(struct queue_place *place);

/* A sandbox has ended, so the first who waits for room may ask. */
void queue_note_room(gw_provider *provider);

#endif
