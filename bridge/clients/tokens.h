/* Who may connect. The bridge knows only the SHA-256 of each token, and keeps those in memory.
 * This module owns the tokens, and has a token's clients forgotten before it frees it. */
#ifndef BRIDGE_CLIENTS_TOKENS_H
#define BRIDGE_CLIENTS_TOKENS_H

#include "bridge/clients/rpc.h"

extern const struct op token_ops[];

/* Adding a hash that is known replaces its scope, and takes away its expiry. */
bool tokens_add(const char *hash_hex, const char *scope, struct fault *fault);
/* The token that `secret` is, or NULL. The time taken tells nothing about the hashes. */
const struct token *tokens_find(const char *secret);

#endif
