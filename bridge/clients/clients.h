/* The bridge's end of each conversation. A client that gave an id outlives its connection, so that
 * it can come back and go on. This module owns the clients; a connection borrows one. */
#ifndef BRIDGE_CLIENTS_CLIENTS_H
#define BRIDGE_CLIENTS_CLIENTS_H

#include "bridge/clients/token.h"
#include "bridge/os/alarm.h"
#include "protocol/wire/mux.h"

#define CONNECTIONS_MAX 256

/* How a client reaches the connection that carries it. */
struct carrier {
    void (*wake)(struct carrier *carrier);
    /* Let go of the client, and close with this reason. */
    void (*dismiss)(struct carrier *carrier, const char *reason);
};

struct client {
    struct list node;
    struct client *next_in_bucket;
    uint64_t serial;
    char id[WIRE_ID_LEN + 1]; /* empty for one that ends with its connection */
    const struct token *token;
    struct mux mux;
    struct carrier *carrier; /* NULL while it is away */
    struct alarm expiry;
    size_t pending; /* requests that await their reply */
    bool leaving;
    const char *end_reason; /* once it is to be forgotten */
};

typedef void message_fn(struct client *client, uint64_t seq, struct json message);

/* Says where the clients' messages go. Call once, before the first one attaches. */
void clients_start(message_fn *handle);

/* The token's client of that id, or a new one; NULL if memory is short. A connection that still
 * carries it is dismissed, so a dead one never holds up a live one. */
struct client *client_attach(const struct token *token, const char *id, struct carrier *carrier);
/* Whether that client may connect now. */
bool clients_have_room(const struct token *token, const char *id);
/* Its connection is gone. The client may be freed. */
void client_detach(struct client *client, const char *reason);
/* NULL, or why the conversation cannot go on. */
const char *client_end_reason(const struct client *client);
/* The client is forgotten from an alarm, so this is safe while its streams are being worked on. */
void client_end_soon(struct client *client, const char *reason);
/* Whether a reply of that length may be queued for it. If not, it ends soon. */
bool client_can_hold(struct client *client, size_t len);

/* Ends the token's connections with this reason, and forgets its clients. Never for the token of
 * the client whose message is being handled. */
void clients_expel(const struct token *token, const char *reason);
/* NULL stands for any token. */
size_t clients_connected_with(const struct token *token);

struct client *client_find(uint64_t serial);
size_t clients_stream_count(void);
/* No connected client has anything more coming. */
bool clients_are_served(void);

#endif
