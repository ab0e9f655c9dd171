/* Finding sandboxes that this machine has no record of: by their metadata, or by adopting one. Owns
 * nothing. */
#ifndef HOST_SANDBOX_E2B_FIND_H
#define HOST_SANDBOX_E2B_FIND_H

#include "host/sandbox/e2b/state.h"

struct e2b_search {
    const char *key, *value; /* of the metadata */
    bool shielded;
    gw_code (*found)(void *arg, const struct e2b_request *request, struct json item,
                     gw_error *error);
    void *arg;
    bool *got_no_list; /* optional: set if that is why the search failed */
};

/* Visits every match, running or paused, newest first. */
gw_code e2b_search(gw_provider *provider, const struct e2b_search *search, gw_error *error);
gw_code e2b_list(struct sandbox_listing *listing, const struct sandbox_kind *kind, gw_error *error);

/* These two fill a handle that has only its `kind`. The first looks for the one sandbox of
 * Gangway's that has this name, or this id. */
gw_code e2b_find(gw_sandbox *sandbox, const char *name, gw_error *error);
gw_code e2b_adopt(gw_sandbox *sandbox, const char *name, const char *id, uint16_t bridge_port,
                  gw_error *error);

#endif
