#include "bridge/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/encoding.h"

#define TOKENS_MAX 1024

static struct list tokens = {&tokens, &tokens};
static size_t token_count;

const char *scope_name(enum scope scope)
{
    return scope == SCOPE_OWNER ? "owner" : scope == SCOPE_RESTRICTED ? "restricted" : "observer";
}

static bool parse_scope(const char *name, enum scope *scope)
{
    static const enum scope scopes[] = {SCOPE_OWNER, SCOPE_RESTRICTED, SCOPE_OBSERVER};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        *scope = scopes[i];
        if (strcmp(name, scope_name(*scope)) == 0)
            return true;
    }
    return false;
}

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
    return *secret ? find_hash(hash) : NULL;
}

bool tokens_add(const char *hash_hex, const char *scope_text, struct fault *fault)
{
    uint8_t hash[SHA256_LEN];
    enum scope scope;
    if (!hex_decode(hash_hex, hash, sizeof hash))
        return fault_set(fault, FAULT_INVALID,
                         "a token's SHA-256 must be 64 hex digits; `gangway token new` makes a "
                         "token and its hash");
    if (!parse_scope(scope_text, &scope))
        return fault_set(fault, FAULT_INVALID, "a scope is owner, restricted or observer");

    struct token *token = find_hash(hash);
    if (!token) {
        if (token_count == TOKENS_MAX)
            return fault_set(fault, FAULT_LIMIT, "the bridge already has %d tokens", TOKENS_MAX);
        if (!(token = calloc(1, sizeof *token)))
            return fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for a token");
        memcpy(token->hash, hash, sizeof hash);
        list_append(&tokens, &token->node);
        token_count++;
    }
    token->scope = scope;
    return true;
}

static void add_token(const struct request *request, struct json args)
{
    struct fault fault;
    const char *hash = "", *scope = "owner";
    if (arg_string(args, "sha256", &hash, &fault) && arg_string(args, "scope", &scope, &fault) &&
        tokens_add(hash, scope, &fault))
        reply(request, NULL);
    else
        reply_fault(request, &fault);
}

const struct op token_ops[] = {
    {"token.add", 0, add_token},
    {0},
};
