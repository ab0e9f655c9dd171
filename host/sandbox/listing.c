#include "host/sandbox/listing.h"

#include <stdlib.h>

#include "host/sandbox/metadata.h"

gw_code listing_add(struct sandbox_listing *listing, gw_sandbox *sandbox, gw_error *error)
{
    if (!metadata_has(sandbox->saved.metadata, listing->metadata)) {
        gw_sandbox_close(sandbox);
        return GW_OK;
    }
    gw_sandbox **grown = realloc(listing->items, (listing->count + 1) * sizeof(gw_sandbox *));
    if (!grown) {
        gw_sandbox_close(sandbox);
        return fail_no_memory(error);
    }
    listing->items = grown;
    grown[listing->count++] = sandbox;
    return GW_OK;
}

bool listing_has(const struct sandbox_listing *listing, const struct sandbox_kind *kind)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i]->kind == kind)
            return true;
    return false;
}

gw_code listing_refresh(struct sandbox_listing *listing, const struct sandbox_kind *kind,
                        gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; i < listing->count && !code; i++)
        if (listing->items[i]->kind == kind && listing->items[i]->state == STATE_UNKNOWN)
            code = kind->refresh(listing->items[i], error);
    return code;
}

void gw_sandbox_list_free(gw_sandbox_list *list)
{
    if (!list)
        return;
    struct sandbox_listing *listing = CONTAINER_OF(list, struct sandbox_listing, list);
    for (size_t i = 0; i < listing->count; i++)
        gw_sandbox_close(listing->items[i]);
    free(listing->items);
    free(listing);
}
