/* Who may connect. The bridge knows only the SHA-256 of each token, and keeps those in memory.
 * This module owns the tokens, and has a token's clients forgotten before it frees it. */
#ifndef BRIDGE_CLIENTS_TOKENS_H
#define BRIDGE_CLIENTS_TOKENS_H

#include "bridge/clients/expiry.h"
#include "bridge/clients/request.h"
#include "protocol/sha256.h"

#define TOKEN_ID_LEN   12 /* hex digits from the start of the hash */
#define TOKEN_NAME_MAX 64

struct token {
    struct list node;
    uint8_t hash[SHA256_LEN];
    char id[TOKEN_ID_LEN + 1], name[TOKEN_NAME_MAX + 1];
    enum scope scope;
    uint64_t added_ms;
    struct clocks expiry; /* zero for one that lasts as long as the process */
};

extern const struct op token_ops[];

/* Adding a hash that is known replaces its scope, and takes away its expiry. */
bool tokens_add(const char *hash_hex, const char *scope, struct fault *fault);
/* The token that `secret` is, or NULL. The time taken tells nothing about the hashes. */
const struct token *tokens_find(const char *secret);
bool token_has_expired(const struct token *token);

const char *scope_name(enum scope scope);

#endif
