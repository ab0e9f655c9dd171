/* A list of sandboxes while it is being made. It owns its handles. */
#ifndef HOST_SANDBOX_LISTING_H
#define HOST_SANDBOX_LISTING_H

#include "host/sandbox/handle.h"

struct sandbox_listing {
    gw_sandbox_list list;
    gw_provider *provider;
    const char *const *metadata; /* the pairs that each must have */
    bool all;                    /* those that are not saved here are wanted too */
    gw_sandbox **items;          /* the saved ones come first */
    size_t count, saved_count;
};

/* Takes over the handle, and closes it unless it has the metadata. */
gw_code listing_add(struct sandbox_listing *listing, gw_sandbox *sandbox, gw_error *error);
bool listing_has(const struct sandbox_listing *listing, const struct sandbox_kind *kind);
/* Asks after each one of this kind whose state is unknown. */
gw_code listing_refresh(struct sandbox_listing *listing, const struct sandbox_kind *kind,
                        gw_error *error);

#endif
