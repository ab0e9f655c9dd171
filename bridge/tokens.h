/* Who may connect. The bridge knows only the SHA-256 of each token, and keeps those in memory.
 * This module owns the tokens, which last as long as the process. */
#ifndef BRIDGE_TOKENS_H
#define BRIDGE_TOKENS_H

#include "bridge/request.h"
#include "protocol/sha256.h"

struct token {
    struct list node;
    uint8_t hash[SHA256_LEN];
    enum scope scope;
};

extern const struct op token_ops[];

/* Adding a hash that is known sets its scope, for new connections. */
bool tokens_add(const char *hash_hex, const char *scope, struct fault *fault);
/* The token that `secret` is, or NULL. The time taken tells nothing about the hashes. */
const struct token *tokens_find(const char *secret);

const char *scope_name(enum scope scope);

#endif
