/* gw_sandboxes(): the saved names, each with its state, and what else the providers know of. */
#include <stdlib.h>
#include <string.h>

#include "host/sandbox/kinds.h"
#include "host/sandbox/listing.h"
#include "host/sandbox/metadata.h"

/* One record that is damaged, or that another process has just removed, does not hide the rest. */
static gw_code add_saved(struct sandbox_listing *listing, const char *name, gw_error *error)
{
    gw_error cause;
    gw_sandbox *sandbox = handle_new(listing->provider);
    if (!sandbox)
        return fail_no_memory(error);
    if (!kinds_load(sandbox, name, &cause))
        return listing_add(listing, sandbox, error);
    if (cause.code != GW_ERR_NOT_FOUND)
        loop_log(listing->provider->loop, GW_LOG_WARNING, "%s", cause.message);
    gw_sandbox_close(sandbox);
    return GW_OK;
}

static gw_code load_saved(struct sandbox_listing *listing, gw_error *error)
{
    struct string_list names = {0};
    gw_code code = store_names(listing->provider->home, &names, error);
    for (const char *const *name = string_list_items(&names); *name && !code; name++)
        code = add_saved(listing, *name, error);
    string_list_free(&names);
    listing->saved_count = listing->count;
    return code;
}

static gw_code ask_providers(struct sandbox_listing *listing, gw_error *error)
{
    gw_code code = GW_OK;
    for (const struct sandbox_kind *const *kind = sandbox_kinds; *kind && !code; kind++)
        if ((*kind)->list)
            code = (*kind)->list(listing, *kind, error);
    return code;
}

static int by_name(const void *left, const void *right)
{
    const struct saved *a = &(*(gw_sandbox *const *)left)->saved;
    const struct saved *b = &(*(gw_sandbox *const *)right)->saved;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->created_ms > b->created_ms) - (a->created_ms < b->created_ms);
}

gw_code gw_sandboxes_matching(gw_provider *provider, uint32_t flags, const char *const *metadata,
                              gw_sandbox_list **list, gw_error *error)
{
    *list = NULL;
    struct sandbox_listing *listing = malloc(sizeof *listing);
    if (!listing)
        return fail_no_memory(error);
    *listing = (struct sandbox_listing){
        .provider = provider, .metadata = metadata, .all = flags & GW_LIST_ALL};

    gw_code code = metadata_check(metadata, error);
    if (!code)
        code = load_saved(listing, error);
    if (!code && !(flags & GW_LIST_UNASKED))
        code = ask_providers(listing, error);
    if (code) {
        gw_sandbox_list_free(&listing->list);
        return code;
    }
    if (listing->count)
        qsort(listing->items, listing->count, sizeof(gw_sandbox *), by_name);
    listing->list = (gw_sandbox_list){.count = listing->count, .sandboxes = listing->items};
    *list = &listing->list;
    return GW_OK;
}

gw_code gw_sandboxes(gw_provider *provider, uint32_t flags, gw_sandbox_list **list, gw_error *error)
{
    return gw_sandboxes_matching(provider, flags, NULL, list, error);
}
