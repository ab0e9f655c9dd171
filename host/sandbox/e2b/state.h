/* One E2B sandbox: what E2B has said of it, and why it cannot be reached. Owns nothing. */
#ifndef HOST_SANDBOX_E2B_STATE_H
#define HOST_SANDBOX_E2B_STATE_H

#include "host/sandbox/e2b/api.h"
#include "host/sandbox/handle.h"

#define LIFETIME_DEFAULT_MS (30 * MINUTE_MS)
#define SHORTEST_PLAN_MS    (60 * MINUTE_MS)
#define LIFETIME_MAX_MS     (366 * 24 * 60 * MINUTE_MS)

/* The metadata by which any machine with the key can find and use what Gangway made. */
#define META_MARK     "gangway"
#define META_NAME     "gangway.name"
#define META_TAG      "gangway.tag"
#define META_PORTS    "gangway.ports"
#define META_LIFETIME "gangway.lifetime"
#define META_EXPIRY   "gangway.expiry"

/* True for a metadata key that Gangway keeps for itself. */
bool e2b_is_our_key(struct json key);

#define SANDBOX_CAP                                                                                \
    "as many sandboxes as E2B allows it; pause or destroy one (`gangway ls` with GW_LIST_ALL "     \
    "lists them), "                                                                                \
    "or create with gw_sandbox_options.queue_ms to wait"

/* The edge proxy's two kinds of 502. The second also covers a paused sandbox. */
#define EDGE_PORT_CLOSED "The sandbox is running but port is not open"
#define EDGE_NOT_FOUND   "The sandbox was not found"

const char *e2b_domain(const gw_sandbox *sandbox);
/* The one URL behind which all its ports lie, or NULL if each has a host name. */
const char *e2b_gateway(const gw_sandbox *sandbox);
/* How far away its deadline is kept while it is in use. */
uint64_t e2b_lease(const gw_sandbox *sandbox);
/* The time that its create request asks for. */
uint64_t e2b_first_term(const gw_sandbox *sandbox, const gw_sandbox_options *options);

gw_code e2b_note_id(gw_sandbox *sandbox, const char *id, gw_error *error);
/* Takes in an item of a listing, or the answer to an info request. */
gw_code e2b_note_info(gw_sandbox *sandbox, const struct e2b_request *request, struct json info,
                      gw_error *error);
/* Takes in a 404. */
void e2b_note_gone(gw_sandbox *sandbox);
/* Takes in the answer to a create or a connect, which holds its tokens. */
gw_code e2b_note_access(gw_sandbox *sandbox, struct json access, gw_error *error);
/* `internet` is E2B's flag of that meaning, whose `false` denies all. */
gw_code e2b_note_network(gw_sandbox *sandbox, struct json network, struct json internet,
                         gw_error *error);

gw_code e2b_refresh(gw_sandbox *sandbox, gw_error *error);
/* Fails if it was last seen paused or gone. */
gw_code e2b_check_running(const gw_sandbox *sandbox, gw_error *error);
/* The same, after asking. */
gw_code e2b_require_running(gw_sandbox *sandbox, gw_error *error);
/* Gets its tokens. This wakes it if it is paused, and lets it live at least `ms` longer. */
gw_code e2b_connect(gw_sandbox *sandbox, uint64_t ms, gw_error *error);
/* Calls /sandboxes/ID/ACTION, and explains a refusal by the sandbox's state if that is the cause.
 */
gw_code e2b_act(gw_sandbox *sandbox, struct e2b_request *request, const char *action,
                gw_error *error);

#define TIMEOUT_BODY_MAX 40
/* Makes `request` a POST of {"timeout": seconds}, which it borrows from `body`. */
void e2b_ask_for_time(struct e2b_request *request, char body[TIMEOUT_BODY_MAX], uint64_t ms);

#endif
