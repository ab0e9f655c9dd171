/* The first in a queue goes when there is a pass, or else when it is time to try again. Each
 * request that gets through on a pass earns two more, and a refusal voids them all. So a queue
 * gathers speed while E2B agrees, and has one request on its way while it does not. */
#include "host/sandbox/e2b/queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

#define SLOW_ANSWER_MS (2 * SECOND_MS) /* for which the next in line waits no longer */

struct queue {
    struct list link, places;
    char account[ACCOUNT_LEN + 1];
    const char *method, *route;
    uint64_t passes;
    uint64_t rooms; /* sandboxes that have ended, each of which lets one go and earns nothing */
    uint64_t held_until, next_try;
    uint64_t refusals;
    bool is_at_cap;
};

/* It guards all queues, and the private part of each place that is in one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list queues = {&queues, &queues};

void queue_account(const gw_provider *provider, char account[ACCOUNT_LEN + 1])
{
    const char *key = text_or(provider->api_key, "");
    struct sha256 hash;
    uint8_t digest[SHA256_LEN];
    sha256_init(&hash);
    sha256_add(&hash, key, strlen(key) + 1);
    sha256_add(&hash, provider->api_url, strlen(provider->api_url));
    sha256_finish(&hash, digest);
    hex_encode(digest, ACCOUNT_LEN / 2, account);
}

/* ---- Under the lock ---- */

static struct queue *find(const struct queue_place *place)
{
    char account[ACCOUNT_LEN + 1];
    queue_account(place->provider, account);
    LIST_EACH (struct queue, queue, &queues, link)
        if (strcmp(queue->account, account) == 0 && strcmp(queue->route, place->route) == 0 &&
            strcmp(queue->method, text_or(place->method, "")) == 0)
            return queue;
    return NULL;
}

static struct queue *begin(const struct queue_place *place)
{
    struct queue *queue = malloc(sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (struct queue){.method = text_or(place->method, ""), .route = place->route};
    queue_account(place->provider, queue->account);
    list_init(&queue->places);
    list_append(&queues, &queue->link);
    return queue;
}

/* False if memory ran out. */
static bool join(struct queue_place *place, bool may_begin)
{
    if (place->queue)
        return true;
    if (!(place->queue = find(place)) && !(may_begin && (place->queue = begin(place))))
        return !may_begin;
    struct list *places = &place->queue->places, *before = places->prev;
    while (before != places && CONTAINER_OF(before, struct queue_place, link)->provider->number >
                                   place->provider->number)
        before = before->prev;
    list_prepend(before, &place->link);
    return true;
}

static struct queue_place *first_waiting(const struct queue *queue)
{
    LIST_EACH (struct queue_place, place, &queue->places, link)
        if (place->is_waiting)
            return place;
    return NULL;
}

static void nudge(struct queue_place *place)
{
    if (!place)
        return;
    place->is_nudged = true;
    uv_async_send(&place->provider->loop->wakeup);
}

static uint64_t time_to_turn(const struct queue_place *place, uint64_t now)
{
    const struct queue *queue = place->queue;
    uint64_t due = queue->is_at_cap ? place->cap_deadline : place->deadline;
    if (place == first_waiting(queue))
        due = min_u64(
            due, max_u64(queue->held_until, queue->passes || queue->rooms ? 0 : queue->next_try));
    return excess(due, now);
}

static void take_turn(struct queue_place *place, uint64_t now)
{
    struct queue *queue = place->queue;
    place->refusals = queue->refusals;
    place->has_pass = !queue->rooms;
    if (queue->rooms)
        queue->rooms--;
    else if (queue->passes)
        queue->passes--;
    queue->next_try = now + SLOW_ANSWER_MS;
}

/* ---- Waiting ---- */

static bool is_nudged(void *place)
{
    return ((struct queue_place *)place)->is_nudged;
}

/* Holds the lock, but not while it sleeps. */
static gw_code await_turn(struct queue_place *place, gw_error *error)
{
    gw_provider *provider = place->provider;
    gw_code code = GW_OK;
    place->is_waiting = true;
    for (uint64_t left;
         code <= GW_AGAIN && (left = time_to_turn(place, loop_now(provider->loop)));) {
        place->is_nudged = false;
        pthread_mutex_unlock(&lock);
        provider->queued_until = UINT64_MAX;
        code = wait_until(provider->loop, is_nudged, place, (int)min_u64(left, MINUTE_MS),
                          place->shielded, error);
        provider->queued_until = loop_now(provider->loop);
        pthread_mutex_lock(&lock);
    }
    place->is_waiting = false;
    if (code <= GW_AGAIN)
        take_turn(place, loop_now(provider->loop));
    nudge(first_waiting(place->queue));
    return code <= GW_AGAIN ? GW_OK : code;
}

gw_code queue_wait(struct queue_place *place, gw_error *error)
{
    pthread_mutex_lock(&lock);
    gw_code code = !join(place, strcmp(place->route, ROUTE_OF_ROOM) == 0) ? fail_no_memory(error)
                   : place->queue                                         ? await_turn(place, error)
                                                                          : GW_OK;
    pthread_mutex_unlock(&lock);
    return code;
}

void queue_leave(struct queue_place *place)
{
    struct queue *queue = place->queue;
    if (!queue)
        return;
    pthread_mutex_lock(&lock);
    list_remove(&place->link);
    place->queue = NULL;
    nudge(first_waiting(queue));
    if (list_is_empty(&queue->places)) {
        list_remove(&queue->link);
        free(queue);
    }
    pthread_mutex_unlock(&lock);
}

/* ---- News ---- */

void queue_note_answer(struct queue_place *place)
{
    struct queue *queue = place->queue;
    if (!queue)
        return;
    pthread_mutex_lock(&lock);
    if (place->has_pass && place->refusals == queue->refusals) {
        queue->passes += 2;
        queue->is_at_cap = false;
        nudge(first_waiting(queue));
    }
    pthread_mutex_unlock(&lock);
}

static void hold(struct queue *queue, bool is_at_cap, uint64_t until)
{
    bool is_news = is_at_cap && !queue->is_at_cap;
    queue->refusals++;
    queue->passes = 0;
    queue->next_try = until;
    queue->is_at_cap |= is_at_cap;
    if (is_at_cap) /* of those that came meanwhile, one is enough to find out */
        queue->rooms = min_u64(queue->rooms, 1);
    else
        queue->held_until = max_u64(queue->held_until, until);
    /* Some may not want to wait for room. */
    LIST_EACH (struct queue_place, place, &queue->places, link)
        if (is_news)
            nudge(place);
}

gw_code queue_note_refusal(struct queue_place *place, bool is_at_cap, uint64_t delay_ms,
                           gw_error *error)
{
    if (is_at_cap && strcmp(place->route, ROUTE_OF_ROOM) != 0) {
        queue_leave(place);
        place->method = NULL;
        place->route = ROUTE_OF_ROOM;
    }
    pthread_mutex_lock(&lock);
    bool has_joined = place->is_waiting = join(place, true);
    if (has_joined)
        hold(place->queue, is_at_cap, loop_now(place->provider->loop) + delay_ms);
    pthread_mutex_unlock(&lock);
    return has_joined ? GW_OK : fail_no_memory(error);
}

void queue_note_room(gw_provider *provider)
{
    pthread_mutex_lock(&lock);
    struct queue *queue = find(&(struct queue_place){.provider = provider, .route = ROUTE_OF_ROOM});
    if (queue) {
        queue->rooms++;
        nudge(first_waiting(queue));
    }
    pthread_mutex_unlock(&lock);
}
