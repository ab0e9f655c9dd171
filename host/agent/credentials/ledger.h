/* What this machine has let one sandbox have: which agents, and by what route each gets its key. A
 * session's meta says the same, but the sandbox can rewrite or delete that. The file has a line of
 * JSON for each change and is only appended to, so processes share it without a lock. Owns nothing.
 */
#ifndef HOST_AGENT_CREDENTIALS_LEDGER_H
#define HOST_AGENT_CREDENTIALS_LEDGER_H

#include <gangway.h>

#include "protocol/base/json.h"

/* A route is one of these flags, or 0 if none is known. */
#define KEY_ROUTES (GW_AGENT_PASS_KEY | GW_AGENT_KEY_ON_HOST | GW_AGENT_OWN_LOGIN)

const char *route_name(uint64_t route);
uint64_t route_named(struct json name);

/* What a ledger says that bears on one agent. */
struct ledger_summary {
    uint64_t route;     /* its latest */
    bool has_vendor;    /* it has had the key of the one that was asked about */
    bool has_others;    /* agents */
    bool guards_others; /* the key of one of those has been kept on the host */
};

/* A missing file is an empty ledger. So is a NULL `path`, and it stays so. `vendor` is NULL
 * but for an agent whose model decides which key it gets. */
gw_code ledger_read(const char *path, const char *agent, const char *vendor,
                    struct ledger_summary *summary, gw_error *error);
gw_code ledger_add(const char *path, const char *agent, const char *vendor, uint64_t route,
                   gw_error *error);

#endif
