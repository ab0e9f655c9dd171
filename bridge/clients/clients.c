#include "bridge/clients/clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bridge/os/bridge.h"
#include "bridge/os/log.h"

#define PING_INTERVAL_MS (10 * SECOND_MS)
#define ABSENCE_MAX_MS   (60 * MINUTE_MS)
#define ABSENT_MAX       1024

/* Unacknowledged replies: of one client, and of all absent ones. */
#define BACKLOG_MAX (16 * MIB)
/* Those and messages that are arriving: of all clients, and what each may hold regardless. */
#define HELD_MAX   (128 * MIB)
#define HELD_FLOOR (64 * KIB)

static struct list clients = {&clients, &clients}; /* of those away, the longest away first */
static struct client *by_serial[256];
static message_fn *handle_message;

/* ---- Finding and counting ---- */

static struct client **link_to(uint64_t serial)
{
    struct client **link = &by_serial[serial % COUNT_OF(by_serial)];
    while (*link && (*link)->serial != serial)
        link = &(*link)->next_in_bucket;
    return link;
}

struct client *client_find(uint64_t serial)
{
    return *link_to(serial);
}

static struct client *find_id(const struct token *token, const char *id)
{
    LIST_EACH (struct client, client, &clients, node)
        if (*id && client->token == token && strcmp(client->id, id) == 0)
            return client;
    return NULL;
}

size_t clients_connected_with(const struct token *token)
{
    size_t count = 0;
    LIST_EACH (struct client, client, &clients, node)
        count += client->carrier && (!token || client->token == token);
    return count;
}

size_t clients_stream_count(void)
{
    size_t count = 0;
    LIST_EACH (struct client, client, &clients, node)
        count += client->mux.stream_count;
    return count;
}

bool clients_are_served(void)
{
    LIST_EACH (struct client, client, &clients, node)
        if (client->carrier && (client->mux.stream_count > 0 || client->mux.outbox.bytes > 0))
            return false;
    return true;
}

/* ---- Memory ---- */

static size_t held_by(const struct client *client)
{
    const struct mux *mux = &client->mux;
    return mux->outbox.bytes + mux->text.len + mux->doc.token_capacity + mux->doc.decoded_capacity;
}

/* NULL, or why it may not hold what it does and `more`. */
static const char *overdraft(const struct client *client, size_t more)
{
    if (client->mux.outbox.bytes > BACKLOG_MAX)
        return "over 16 MiB of replies are unacknowledged";
    if (held_by(client) + more <= HELD_FLOOR)
        return NULL;
    size_t total = more;
    LIST_EACH (struct client, other, &clients, node)
        total += held_by(other);
    return total > scope_limit(client->token->scope, HELD_MAX)
               ? "the bridge holds too many messages for its clients"
               : NULL;
}

bool client_can_hold(struct client *client, size_t len)
{
    const char *reason = client->end_reason ? client->end_reason : overdraft(client, len);
    if (reason)
        client_end_soon(client, reason);
    return !reason;
}

/* ---- Ending ---- */

const char *client_end_reason(const struct client *client)
{
    if (client->end_reason)
        return client->end_reason;
    if (client->leaving)
        return "goodbye";
    if (token_has_expired(client->token))
        return "the token has expired";
    return client->mux.failed ? "the bridge is out of memory" : overdraft(client, 0);
}

static void forget(struct client *client)
{
    struct fault why;
    fault_set(&why, FAULT_CLOSED, "the client has gone");
    list_remove(&client->node);
    *link_to(client->serial) = client->next_in_bucket;
    mux_reset(&client->mux, &why);
    alarm_cancel(&client->expiry);
    free(client);
}

static void end_now(struct client *client, const char *reason)
{
    client->end_reason = reason;
    if (client->carrier) {
        client->carrier->dismiss(client->carrier, reason);
        return;
    }
    bridge_log("client %" PRIu64 " is forgotten: %s", client->serial, reason);
    forget(client);
}

static void on_expiry(struct alarm *alarm)
{
    struct client *client = CONTAINER_OF(alarm, struct client, expiry);
    end_now(client, client->end_reason ? client->end_reason : "it was away for an hour");
}

void client_end_soon(struct client *client, const char *reason)
{
    if (client->end_reason)
        return;
    client->end_reason = reason;
    alarm_set(&client->expiry, 0, on_expiry);
}

void clients_expel(const struct token *token, const char *reason)
{
    LIST_EACH (struct client, client, &clients, node)
        if (client->token == token)
            end_now(client, reason);
}

/* ---- Those who are away ---- */

static bool is_observer(const struct client *client)
{
    return client->token->scope == SCOPE_OBSERVER;
}

/* Observers go first. Then, for want of memory, the heaviest, so that one who leaves replies behind
 * costs no other its conversation; else the one that has been away longest. */
static struct client *choose_to_forget(bool for_memory)
{
    struct client *chosen = NULL;
    LIST_EACH (struct client, client, &clients, node) {
        size_t weight = client->mux.outbox.bytes;
        if (client->carrier || (for_memory && weight == 0))
            continue;
        if (!chosen || is_observer(client) > is_observer(chosen) ||
            (for_memory && is_observer(client) == is_observer(chosen) &&
             weight > chosen->mux.outbox.bytes))
            chosen = client;
    }
    return chosen;
}

static void bound_the_absent(void)
{
    for (;;) {
        size_t count = 0, backlog = 0;
        LIST_EACH (struct client, client, &clients, node) {
            count += !client->carrier;
            backlog += client->carrier ? 0 : client->mux.outbox.bytes;
        }
        if (count <= ABSENT_MAX && backlog <= BACKLOG_MAX)
            return;
        end_now(choose_to_forget(backlog > BACKLOG_MAX), "it is away, and its room is needed");
    }
}

/* ---- Coming and going ---- */

void clients_start(message_fn *handle)
{
    handle_message = handle;
}

static void on_message(struct mux *mux, uint64_t seq, struct json message)
{
    handle_message(CONTAINER_OF(mux, struct client, mux), seq, message);
}

static void on_wake(struct mux *mux)
{
    struct client *client = CONTAINER_OF(mux, struct client, mux);
    if (mux->failed)
        client_end_soon(client, "the bridge is out of memory");
    if (client->carrier)
        client->carrier->wake(client->carrier);
}

static struct client *create(const struct token *token, const char *id)
{
    static const struct mux_ops ops = {on_message, on_wake};
    static uint64_t last_serial;
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->serial = ++last_serial;
    client->token = token;
    (void)snprintf(client->id, sizeof client->id, "%s", id);
    mux_init(&client->mux, &ops, &bridge.budget, PING_INTERVAL_MS, uv_now(bridge.loop));
    *link_to(client->serial) = client;
    list_append(&clients, &client->node);
    return client;
}

/* One who comes back takes the place of its own dead connection. */
bool clients_have_room(const struct token *token, const char *id)
{
    const struct client *client = find_id(token, id);
    return (client && client->carrier) ||
           clients_connected_with(NULL) < scope_limit(token->scope, CONNECTIONS_MAX);
}

struct client *client_attach(const struct token *token, const char *id, struct carrier *carrier)
{
    struct client *client = find_id(token, id);
    if (client && client->end_reason)
        end_now(client, client->end_reason);
    else if (client && client->carrier)
        client->carrier->dismiss(client->carrier, "the client has connected again");
    client = find_id(token, id); /* either may have freed it */
    const char *how = client ? "is back" : "connects";
    if (!client && !(client = create(token, id)))
        return NULL;
    bridge_log("client %" PRIu64 " %s with token %s (%s)", client->serial, how, token->id,
               scope_name(token->scope));
    alarm_cancel(&client->expiry);
    client->carrier = carrier;
    mux_advance(&client->mux, uv_now(bridge.loop));
    mux_connect(&client->mux);
    return client;
}

void client_detach(struct client *client, const char *reason)
{
    bridge_log("client %" PRIu64 " disconnects: %s", client->serial, reason);
    client->carrier = NULL;
    if (!client->id[0] || client_end_reason(client)) {
        forget(client);
        return;
    }
    mux_disconnect(&client->mux);
    list_remove(&client->node);
    list_append(&clients, &client->node);
    alarm_set(&client->expiry, ABSENCE_MAX_MS, on_expiry);
    bound_the_absent();
}
