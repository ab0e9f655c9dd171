/* Network policies: checking one, and putting it in E2B's terms. Owns nothing. */
#ifndef HOST_SANDBOX_NETWORK_H
#define HOST_SANDBOX_NETWORK_H

#include "host/core/loop.h"

/* True unless the policy, which may be NULL, lets everything through. */
bool network_restricts(const gw_network_policy *policy);
/* True if it lets nothing through. */
bool network_denies_all(const gw_network_policy *policy);

/* Warns of what will not work as it reads. */
void network_warn(const gw_network_policy *policy, gw_loop *loop);
/* Appends the members "allowOut" and "denyOut". */
gw_code network_put(struct buf *out, const gw_network_policy *policy, gw_error *error);

/* Whether an object with those members lets HTTPS through to a host name or an address. */
bool network_permits(struct json rules, const char *host);
/* Whether such an object, as text or NULL, denies whatever it does not name. */
bool network_is_closed(const char *rules);

#endif
