/* Who may use a bridge, and what it has been doing. The calls that ask a bridge take an owner's
 * token. The caller owns the lists and logs that it is given. */
#ifndef GANGWAY_ACCESS_H
#define GANGWAY_ACCESS_H

#include "client.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gw_scope {
    GW_SCOPE_OWNER = 1,
    GW_SCOPE_RESTRICTED = 2, /* what a gw_view can do */
    GW_SCOPE_OBSERVER = 3    /* read journals and status */
} gw_scope;

/* The scope of the client's token; 0 until the link has been up, or for a later release's. */
gw_scope gw_client_scope(const gw_client *client);
/* "owner", "restricted" or "observer"; NULL for any other value. */
const char *gw_scope_name(gw_scope scope);

/* True for the variables that must never enter a sandbox, such as E2B_API_KEY. It takes a name, or
 * "NAME=value". */
bool gw_is_host_secret(const char *name);

/* ---- Tokens ---- */

typedef struct gw_token {
    char secret[72]; /* for clients */
    char sha256[72]; /* in hex, for the bridge */
} gw_token;

/* Makes a random token. No bridge accepts it until it has been given the hash. */
gw_code gw_token_new(gw_token *token, gw_error *error);

/* A token's id is this many digits from the start of its SHA-256. */
#define GW_TOKEN_ID_LEN 12

typedef struct gw_token_options {
    size_t size;
    const char *sha256; /* of the token, in hex */
    const char *name;   /* a label of up to 64 bytes */
    uint64_t ttl_ms;    /* time in which the sandbox is paused counts; default: no limit */
    gw_scope scope;     /* default: observer */
    uint32_t flags;     /* none yet */
} gw_token_options;

/* Has the bridge accept a token until it expires, is revoked, or the bridge ends. For one that the
 * bridge knows, the options replace what it had. To share a sandbox, hand over an observer's token
 * and gw_sandbox_endpoint(), which are what gw_sandbox_link() takes. */
gw_code gw_token_grant(gw_client *client, const gw_token_options *options, gw_error *error);
/* Takes an id or a whole SHA-256. When it returns, the token's connections have ended and its
 * clients are forgotten; jobs that they started go on. GW_ERR_CONFLICT for the client's own. */
gw_code gw_token_revoke(gw_client *client, const char *id, gw_error *error);

typedef struct gw_token_info {
    const char *id;
    const char *name;  /* or "" */
    uint64_t added_ms; /* since 1970 */
    uint64_t left_ms;  /* if it expires; 0 once it has */
    uint64_t connections;
    gw_scope scope;
    bool expires;
    bool is_own; /* this client uses it */
} gw_token_info;

typedef struct gw_token_list {
    size_t count;
    const gw_token_info *const *tokens; /* oldest first */
} gw_token_list;

/* The tokens that the bridge accepts. */
gw_code gw_tokens(gw_client *client, gw_token_list **list, gw_error *error);
void gw_token_list_free(gw_token_list *list);

/* ---- The bridge's log ---- */

typedef struct gw_bridge_log {
    const char *text; /* lines, each a UTC time, a space and a message; free of control codes */
    uint64_t from;    /* where it starts: later than was asked if older lines are no longer kept */
    uint64_t next;    /* to ask for what follows */
} gw_bridge_log;

/* Connections, jobs, tokens and refusals, from that offset on: 0 for all that is kept. */
gw_code gw_bridge_log_read(gw_client *client, uint64_t from, gw_bridge_log **log, gw_error *error);
void gw_bridge_log_free(gw_bridge_log *log);

#ifdef __cplusplus
}
#endif

#endif
