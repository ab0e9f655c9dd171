#include "host/inspector/guard.h"

#include <stdio.h>
#include <string.h>

#include "protocol/base/sha256.h"

gw_code guard_init(struct guard *guard, uint16_t port, gw_error *error)
{
    guard->port = port;
    gw_code code = gw_token_new(&guard->secret, error);
    return code ? code : gw_token_new(&guard->key, error);
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Any other name may be a stranger's, pointed at loopback to get past the browser's own checks. */
bool guard_knows_host(const struct guard *guard, const char *host)
{
    char port[8];
    snprintf(port, sizeof port, ":%u", guard->port);
    const char *rest = after("127.0.0.1", host);
    rest = rest ? rest : after("localhost", host);
    return rest && (strcmp(rest, port) == 0 || (!*rest && guard->port == 80));
}

bool guard_knows_origin(const char *host, const char *origin)
{
    const char *named = after("http://", origin);
    return named && strcmp(named, host) == 0;
}

/* Hashes are compared, so the time that it takes tells nothing. */
static bool bears(const char *authorization, const gw_token *token)
{
    const char *given = after("Bearer ", authorization);
    if (!given)
        return false;
    uint8_t theirs[SHA256_LEN], ours[SHA256_LEN];
    sha256_of(given, strlen(given), theirs);
    sha256_of(token->secret, strlen(token->secret), ours);
    return sha256_equal(theirs, ours);
}

bool guard_knows_key(const struct guard *guard, const char *authorization)
{
    return bears(authorization, &guard->key);
}

bool guard_spend_secret(struct guard *guard, const char *authorization)
{
    gw_token next;
    if (!bears(authorization, &guard->secret) || gw_token_new(&next, NULL) != GW_OK)
        return false;
    guard->secret = next;
    return true;
}
