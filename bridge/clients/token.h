/* One token: what it allows, and until when. Tokens belong to tokens.c. */
#ifndef BRIDGE_CLIENTS_TOKEN_H
#define BRIDGE_CLIENTS_TOKEN_H

#include "bridge/clients/expiry.h"
#include "protocol/base/list.h"
#include "protocol/base/sha256.h"

/* Sets of these say who may use an operation. */
enum scope { SCOPE_OWNER = 1, SCOPE_RESTRICTED = 2, SCOPE_OBSERVER = 4 };

/* How much of something that all clients share may be in use before this scope gets no more of it.
 * Observers may be strangers, so half of everything is kept from them. */
static inline size_t scope_limit(enum scope scope, size_t limit)
{
    return scope == SCOPE_OBSERVER ? limit / 2 : limit;
}

const char *scope_name(enum scope scope);
bool scope_parse(const char *name, enum scope *scope);

#define TOKEN_ID_LEN   12 /* hex digits from the start of the hash */
#define TOKEN_NAME_MAX 64

struct token {
    struct list node;
    _Atomic uint64_t serial; /* in the order of adding; 0 while this is no token */
    uint8_t hash[SHA256_LEN];
    char id[TOKEN_ID_LEN + 1], name[TOKEN_NAME_MAX + 1];
    enum scope scope;
    uint64_t added_ms;
    struct clocks expiry; /* zero for one that lasts as long as the process */
};

/* The time now, on the clocks by which tokens expire. */
struct clocks token_clocks(void);
bool token_expires(const struct token *token);
bool token_has_expired(const struct token *token);

#endif
