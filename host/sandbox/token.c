/* Bridge tokens. The host keeps the secret, and a bridge is only ever given its hash. */
#include <string.h>

#include "host/sandbox/handle.h"
#include "protocol/base/encoding.h"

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
