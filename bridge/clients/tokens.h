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

/* The tokens lie in memory that forks share. A bridge that is forked after another has died calls
 * this to find them as that one left them. */
void tokens_resume(void);
/* Makes that memory, unless a token has been added already. */
bool tokens_prepare(struct fault *fault);

#endif
