/* Bridge tokens. The host keeps the secret, and a bridge is only ever given its hash. */
#include <string.h>

#include "host/sandbox/handle.h"
#include "protocol/encoding.h"

#define TOKEN_PREFIX "gw_"
#define TOKEN_DIGITS 64

void token_hash(const char *secret, char hex[SHA256_HEX_LEN + 1])
{
    uint8_t digest[SHA256_LEN];
    sha256_of(secret, strlen(secret), digest);
    hex_encode(digest, sizeof digest, hex);
}

gw_code gw_token_new(gw_token *token, gw_error *error)
{
    *token = (gw_token){.secret = TOKEN_PREFIX};
    gw_code code = random_hex(token->secret + strlen(TOKEN_PREFIX), TOKEN_DIGITS, error);
    if (!code)
        token_hash(token->secret, token->sha256);
    return code;
}

gw_code gw_token_add(gw_client *client, const char *sha256, gw_scope scope, gw_error *error)
{
    if (!gw_scope_name(scope))
        return fail(error, GW_ERR_INVALID, "%d is not a scope", (int)scope);
    const gw_token_options options = {.size = sizeof options, .sha256 = sha256, .scope = scope};
    return gw_token_grant(client, &options, error);
}

bool gw_is_host_secret(const char *name)
{
    static const char *const secrets[] = {"E2B_API_KEY", "E2B_ACCESS_TOKEN", "GANGWAY_TOKEN"};
    size_t len = strcspn(name, "=");
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (strlen(secrets[i]) == len && memcmp(name, secrets[i], len) == 0)
            return true;
    return false;
}
