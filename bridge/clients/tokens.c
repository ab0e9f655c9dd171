#include "bridge/clients/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "bridge/clients/clients.h"
#include "bridge/os/log.h"
#include "bridge/os/system.h"
#include "protocol/base/encoding.h"

#define TOKENS_MAX 1024
#define TIME_MAX   ((uint64_t)1 << 53)

static struct list tokens = {&tokens, &tokens};
static struct token_table {
    uint64_t last_serial;
    size_t used; /* no place from here on has been touched */
    struct token places[TOKENS_MAX];
} * table;
static struct alarm sweeper;

/* ---- Expiry ---- */

static void remove_token(struct token *token, const char *reason)
{
    bridge_log("token %s: %s", token->id, reason);
    token->serial = 0;
    clients_expel(token, reason);
    list_remove(&token->node);
}

/* Nothing announces a step of the calendar, so we look every second. */
static void sweep(struct alarm *alarm)
{
    static const char reason[] = "the token has expired";
    struct clocks now = token_clocks();
    uint64_t next = UINT64_MAX;
    LIST_EACH (struct token, token, &tokens, node) {
        if (!token_expires(token))
            continue;
        uint64_t left = expiry_time_left(token->expiry, now);
        uint64_t until_next_step = left ? left : excess(token->expiry.uptime, now.uptime);
        next = min_u64(next, min_u64(until_next_step, SECOND_MS));
        if (expiry_is_final(token->expiry, now))
            remove_token(token, reason);
        else if (left == 0)
            clients_expel(token, reason);
    }
    if (next != UINT64_MAX)
        alarm_set(alarm, next, sweep);
}

/* ---- Finding and adding ---- */

static struct token *find_hash(const uint8_t hash[SHA256_LEN])
{
    struct token *found = NULL;
    LIST_EACH (struct token, token, &tokens, node)
        if (sha256_equal(token->hash, hash))
            found = token;
    return found;
}

const struct token *tokens_find(const char *secret)
{
    uint8_t hash[SHA256_LEN];
    sha256_of(secret, strlen(secret), hash);
    const struct token *token = *secret ? find_hash(hash) : NULL;
    return token && !token_has_expired(token) ? token : NULL;
}

struct grant {
    const char *hash, *scope, *name;
    uint64_t ttl_ms, issuer_now_ms;
};

bool tokens_prepare(struct fault *fault)
{
    return table || (table = map_for_forks(sizeof *table)) ||
           fault_set_errno(fault, errno, "there is no memory for tokens");
}

void tokens_resume(void)
{
    list_init(&tokens);
    for (struct token *token = table->places; token < table->places + table->used; token++) {
        if (!token->serial)
            continue;
        struct list *before = tokens.prev;
        while (before != &tokens &&
               CONTAINER_OF(before, struct token, node)->serial > token->serial)
            before = before->prev;
        list_prepend(before, &token->node);
        if (token_expires(token))
            alarm_set(&sweeper, 0, sweep);
    }
}

/* It counts only once it has a serial. */
static struct token *new_token(const uint8_t hash[SHA256_LEN], struct fault *fault)
{
    if (!tokens_prepare(fault))
        return NULL;
    size_t place = 0;
    while (place < table->used && table->places[place].serial)
        place++;
    if (place == TOKENS_MAX) {
        fault_set(fault, FAULT_LIMIT, "the bridge already has %d tokens", TOKENS_MAX);
        return NULL;
    }
    table->used = max_u64(table->used, place + 1);
    struct token *token = &table->places[place];
    memcpy(token->hash, hash, SHA256_LEN);
    hex_encode(hash, TOKEN_ID_LEN / 2, token->id);
    token->added_ms = wall_clock_us() / 1000;
    list_append(&tokens, &token->node);
    return token;
}

static bool add(const struct grant *grant, struct fault *fault)
{
    uint8_t hash[SHA256_LEN];
    enum scope scope;
    if (!hex_decode(grant->hash, hash, sizeof hash))
        return fault_set(fault, FAULT_INVALID,
                         "a token's SHA-256 must be 64 hex digits; `gangway token new` makes a "
                         "token and its hash");
    if (!scope_parse(grant->scope, &scope))
        return fault_set(fault, FAULT_INVALID, "a scope is owner, restricted or observer");
    if (strlen(grant->name) > TOKEN_NAME_MAX)
        return fault_set(fault, FAULT_INVALID, "a token's name is at most %d bytes",
                         TOKEN_NAME_MAX);

    struct token *token = find_hash(hash);
    if (!token && !(token = new_token(hash, fault)))
        return false;
    token->scope = scope;
    memcpy(token->name, grant->name, strlen(grant->name) + 1);
    token->expiry = grant->ttl_ms
                        ? expiry_after(token_clocks(), grant->ttl_ms, grant->issuer_now_ms)
                        : (struct clocks){0};
    if (grant->ttl_ms)
        alarm_set(&sweeper, 0, sweep);
    if (!token->serial)
        token->serial = ++table->last_serial;
    bridge_log("token %s: added with scope %s%s", token->id, grant->scope,
               grant->ttl_ms ? ", until it expires" : "");
    return true;
}

bool tokens_add(const char *hash_hex, const char *scope, struct fault *fault)
{
    return add(&(struct grant){.hash = hash_hex, .scope = scope, .name = ""}, fault);
}

/* ---- Operations ---- */

static void add_token(const struct rpc *rpc, struct json args)
{
    struct fault fault;
    struct grant grant = {.hash = "", .scope = "owner", .name = ""};
    if (json_u64_or(json_get(args, "ttl_ms"), 1) == 0)
        reply_error(rpc, FAULT_INVALID, "leave \"ttl_ms\" out for a token that never expires");
    else if (arg_string(args, "sha256", &grant.hash, &fault) &&
             arg_string(args, "scope", &grant.scope, &fault) &&
             arg_string(args, "name", &grant.name, &fault) &&
             arg_u64(args, "ttl_ms", TIME_MAX, &grant.ttl_ms, &fault) &&
             arg_u64(args, "now_ms", TIME_MAX, &grant.issuer_now_ms, &fault) && add(&grant, &fault))
        reply(rpc, NULL);
    else
        reply_fault(rpc, &fault);
}

static bool is_own(const struct rpc *rpc, const struct token *token)
{
    return client_find(rpc->client)->token == token;
}

static void list_tokens(const struct rpc *rpc, struct json args)
{
    (void)args;
    struct buf members = {0};
    json_open_array(&members, "tokens");
    LIST_EACH (struct token, token, &tokens, node) {
        json_open_object(&members, NULL);
        json_put_text(&members, "id", token->id);
        json_put_text(&members, "name", token->name);
        json_put_text(&members, "scope", scope_name(token->scope));
        json_put_u64(&members, "added_ms", token->added_ms);
        if (token_expires(token))
            json_put_u64(&members, "left_ms", expiry_time_left(token->expiry, token_clocks()));
        json_put_u64(&members, "connections", clients_connected_with(token));
        json_put_bool(&members, "own", is_own(rpc, token));
        json_close_object(&members);
    }
    json_close_array(&members);
    reply(rpc, &members);
}

static struct token *find_id(const char *id)
{
    uint8_t hash[SHA256_LEN];
    if (hex_decode(id, hash, sizeof hash))
        return find_hash(hash);
    LIST_EACH (struct token, token, &tokens, node)
        if (strcmp(token->id, id) == 0)
            return token;
    return NULL;
}

/* Refusing the caller's own also means that this never leaves the bridge without an owner. */
static void revoke_token(const struct rpc *rpc, struct json args)
{
    struct token *token = find_id(json_text_or(json_get(args, "id"), ""));
    if (!token) {
        reply_error(rpc, FAULT_NOT_FOUND,
                    "the bridge has no token with that id; it may have expired, and `gangway token "
                    "ls` lists those that it has");
    } else if (is_own(rpc, token)) {
        reply_error(rpc, FAULT_CONFLICT,
                    "a token cannot revoke itself; make another owner's token, and use that");
    } else {
        remove_token(token, "the token was revoked");
        reply(rpc, NULL);
    }
}

const struct op token_ops[] = {
    {"token.add", 0, add_token},
    {"token.list", 0, list_tokens},
    {"token.revoke", 0, revoke_token},
    {0},
};
