/* Who may ask the server. Any program or web page on this machine can reach its port, so a caller
 * has to name the right host, come from no other origin, and show a key. The key is had for a
 * secret that works once, which makes an address in a browser's history worthless. The caller owns
 * the struct, which holds no memory. */
#ifndef HOST_INSPECTOR_GUARD_H
#define HOST_INSPECTOR_GUARD_H

#include <gangway.h>

struct guard {
    uint16_t port;
    gw_token secret, key;
};

gw_code guard_init(struct guard *guard, uint16_t port, gw_error *error);

/* Each takes the values of headers, or NULL for one that is absent. */
bool guard_knows_host(const struct guard *guard, const char *host);
bool guard_knows_origin(const char *host, const char *origin);
bool guard_knows_key(const struct guard *guard, const char *authorization);
/* If it is the secret, a new one takes its place. */
bool guard_spend_secret(struct guard *guard, const char *authorization);

#endif
