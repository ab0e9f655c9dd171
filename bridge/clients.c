#include "bridge/clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bridge/bridge.h"
#include "bridge/dispatch.h"

#define PING_INTERVAL_MS (10 * SECOND_MS)
#define ABSENCE_MAX_MS   (60 * MINUTE_MS)
#define ABSENT_MAX       1024
#define BACKLOG_MAX                                                                                \
    (16 * MIB) /* of unacknowledged replies: for a client, and for all absent ones */

static struct list present = {&present, &present};
static struct list absent = {&absent, &absent}; /* longest away first */
static size_t absent_count;

static void on_message(struct mux *mux, uint64_t seq, struct json message)
{
    dispatch(CONTAINER_OF(mux, struct client, mux), seq, message);
}

static void on_wake(struct mux *mux)
{
    struct carrier *carrier = CONTAINER_OF(mux, struct client, mux)->carrier;
    if (carrier)
        carrier->wake(carrier);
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
    return client;
}

static void unlist(struct client *client)
{
    if (alarm_is_set(&client->expiry))
        absent_count--;
    alarm_cancel(&client->expiry);
    list_remove(&client->node);
}

static void forget(struct client *client)
{
    struct fault why;
    fault_set(&why, FAULT_CLOSED, "the client has gone");
    unlist(client);
    mux_reset(&client->mux, &why);
    free(client);
}

static void on_expiry(struct alarm *alarm)
{
    struct client *client = CONTAINER_OF(alarm, struct client, expiry);
    bridge_log("client %" PRIu64 " is forgotten after an hour away", client->serial);
    absent_count--;
    forget(client);
}

static struct client *find_id(struct list *clients, const struct token *token, const char *id)
{
    LIST_EACH (struct client, client, clients, node)
        if (*id && client->token == token && strcmp(client->id, id) == 0)
            return client;
    return NULL;
}

bool client_is_connected(const struct token *token, const char *id)
{
    return find_id(&present, token, id) != NULL;
}

struct client *client_attach(const struct token *token, const char *id, struct carrier *carrier)
{
    struct client *client = find_id(&present, token, id);
    if (client)
        client->carrier->dismiss(client->carrier, "the client has connected again");
    client = find_id(&absent, token, id);
    const char *how = client ? "is back" : "connects";
    if (!client && !(client = create(token, id)))
        return NULL;
    bridge_log("client %" PRIu64 " %s with token %s (%s)", client->serial, how, token->id,
               scope_name(token->scope));
    unlist(client);
    list_prepend(&present, &client->node);
    client->carrier = carrier;
    mux_advance(&client->mux, uv_now(bridge.loop));
    mux_connect(&client->mux);
    return client;
}

/* The heaviest go first, so one who leaves replies behind costs no other its conversation. */
static void bound_absent_backlog(void)
{
    for (;;) {
        size_t total = 0;
        struct client *heaviest = NULL;
        LIST_EACH (struct client, client, &absent, node) {
            total += client->mux.outbox.bytes;
            if (!heaviest || client->mux.outbox.bytes > heaviest->mux.outbox.bytes)
                heaviest = client;
        }
        if (total <= BACKLOG_MAX)
            return;
        bridge_log("client %" PRIu64 " is forgotten with its replies, to make room",
                   heaviest->serial);
        forget(heaviest);
    }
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
    unlist(client);
    list_append(&absent, &client->node);
    alarm_set(&client->expiry, ABSENCE_MAX_MS, on_expiry);
    if (++absent_count > ABSENT_MAX)
        forget(LIST_HEAD_ITEM(struct client, &absent, node));
    bound_absent_backlog();
}

const char *client_end_reason(const struct client *client)
{
    if (client->leaving)
        return "goodbye";
    if (token_has_expired(client->token))
        return "the token has expired";
    if (client->mux.failed)
        return "the bridge is out of memory";
    return client->mux.outbox.bytes > BACKLOG_MAX ? "over 16 MiB of replies are unacknowledged"
                                                  : NULL;
}

static struct client *first_with(struct list *clients, const struct token *token)
{
    LIST_EACH (struct client, client, clients, node)
        if (client->token == token)
            return client;
    return NULL;
}

void clients_expel(const struct token *token, const char *reason)
{
    for (struct client *client; (client = first_with(&present, token));)
        client->carrier->dismiss(client->carrier, reason);
    for (struct client *client; (client = first_with(&absent, token));)
        forget(client);
}

size_t clients_connected_with(const struct token *token)
{
    size_t count = 0;
    LIST_EACH (struct client, client, &present, node)
        count += client->token == token;
    return count;
}

struct client *client_find(uint64_t serial)
{
    struct list *lists[] = {&present, &absent};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct client, client, lists[i], node)
            if (client->serial == serial)
                return client;
    return NULL;
}

size_t clients_stream_count(void)
{
    size_t count = 0;
    struct list *lists[] = {&present, &absent};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct client, client, lists[i], node)
            count += client->mux.stream_count;
    return count;
}

bool clients_are_served(void)
{
    LIST_EACH (struct client, client, &present, node)
        if (client->mux.stream_count > 0 || client->mux.outbox.bytes > 0)
            return false;
    return true;
}
