/* E2B sandboxes: what the files named e2b*.c offer each other and the rest. Owns nothing. */
#ifndef HOST_SANDBOX_E2B_H
#define HOST_SANDBOX_E2B_H

#include "host/sandbox/e2b/api.h"
#include "host/sandbox/handle.h"

#define LIFETIME_DEFAULT_MS (30 * MINUTE_MS)
#define LIFETIME_MAX_MS     (366 * 24 * 60 * MINUTE_MS)

/* The metadata by which any machine with the key can find and use what Gangway made. */
#define META_MARK     "gangway"
#define META_NAME     "gangway.name"
#define META_TAG      "gangway.tag"
#define META_PORTS    "gangway.ports"
#define META_LIFETIME "gangway.lifetime"

/* The edge proxy's two kinds of 502. The second also covers a paused sandbox. */
#define EDGE_PORT_CLOSED "The sandbox is running but port is not open"
#define EDGE_NOT_FOUND   "The sandbox was not found"

/* ---- e2b.c: what is known of one ---- */

const char *e2b_domain(const gw_sandbox *sandbox);
/* The one URL behind which all its ports lie, or NULL if each has a host name. */
const char *e2b_gateway(const gw_sandbox *sandbox);
/* How far away its deadline is kept while it is in use. */
uint64_t e2b_lease(const gw_sandbox *sandbox);

gw_code e2b_note_id(gw_sandbox *sandbox, const char *id, gw_error *error);
/* Takes in an item of a listing, or the answer to an info request. */
gw_code e2b_note_info(gw_sandbox *sandbox, const struct request *request, struct json info,
                      gw_error *error);
/* Takes in a 404. */
void e2b_note_gone(gw_sandbox *sandbox);
/* Takes in the answer to a create or a connect, which holds its tokens. */
gw_code e2b_note_access(gw_sandbox *sandbox, struct json access, gw_error *error);
gw_code e2b_note_network(gw_sandbox *sandbox, struct json network, gw_error *error);

gw_code e2b_refresh(gw_sandbox *sandbox, gw_error *error);
/* Fails if it was last seen paused or gone. */
gw_code e2b_check_running(const gw_sandbox *sandbox, gw_error *error);
/* The same, after asking. */
gw_code e2b_require_running(gw_sandbox *sandbox, gw_error *error);
/* Gets its tokens. This wakes it if it is paused, and lets it live at least `ms` longer. */
gw_code e2b_connect(gw_sandbox *sandbox, uint64_t ms, gw_error *error);

#define TIMEOUT_BODY_MAX 40
/* Makes `request` a POST of {"timeout": seconds}, which it borrows from `body`. */
void e2b_ask_for_time(struct request *request, char body[TIMEOUT_BODY_MAX], uint64_t ms);

/* ---- e2b_create.c ---- */

/* The time that its create request asks for. */
uint64_t e2b_first_term(const gw_sandbox *sandbox, const gw_sandbox_options *options);
gw_code e2b_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
gw_code e2b_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
gw_code e2b_destroy(gw_sandbox *sandbox, gw_error *error);

/* ---- e2b_body.c ---- */

/* Writes the create request, and notes in `saved` what it asks for. */
gw_code e2b_write_body(gw_sandbox *sandbox, const gw_sandbox_options *options, struct buf *body,
                       gw_error *error);

/* ---- e2b_find.c ---- */

/* True for a metadata key that Gangway keeps for itself. */
bool e2b_is_our_key(struct json key);

struct search {
    const char *key, *value; /* of the metadata */
    bool shielded;
    gw_code (*found)(void *arg, const struct request *request, struct json item, gw_error *error);
    void *arg;
};

/* Visits every match, running or paused, newest first. */
gw_code e2b_search(gw_provider *provider, const struct search *search, gw_error *error);
/* Fills a new handle from an item of a listing, under `name` or else the name that it was given. */
gw_code e2b_take_listed(gw_sandbox *sandbox, const char *name, const struct request *request,
                        struct json item, gw_error *error);
/* Fills a new handle with the one sandbox of Gangway's that has this name, or this id. */
gw_code e2b_find(gw_sandbox *sandbox, const char *name, gw_error *error);

/* ---- e2b_watch.c ---- */

/* Keeps the sandbox alive in the background, and tells its client what a refusal means. Starting
 * twice is harmless, and so is stopping or prompting what was not started. */
gw_code watch_start(gw_sandbox *sandbox, gw_error *error);
void watch_stop(gw_sandbox *sandbox);
/* Abandons what it is doing, and looks at the deadline afresh. */
void watch_prompt(gw_sandbox *sandbox);
/* Waits until it has no request on its way. */
gw_code watch_settle(gw_sandbox *sandbox, gw_error *error);

#endif
