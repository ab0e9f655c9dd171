/* gw_sandboxes(): the saved names, each with its state, and what else E2B knows of. */
#include <stdlib.h>
#include <string.h>

#include "host/sandbox/e2b/e2b.h"

struct listing {
    gw_sandbox_list list;
    gw_provider *provider;
    gw_sandbox **items;
    size_t count, saved_count;
    bool all;
};

/* Adds a new handle, or returns NULL. */
static gw_sandbox *add_handle(struct listing *listing)
{
    gw_sandbox **grown = realloc(listing->items, (listing->count + 1) * sizeof(gw_sandbox *));
    if (!grown)
        return NULL;
    listing->items = grown;
    gw_sandbox *sandbox = handle_new(listing->provider);
    if (sandbox)
        grown[listing->count++] = sandbox;
    return sandbox;
}

/* One record that is damaged, or that another process has just removed, does not hide the rest. */
static gw_code add_saved(struct listing *listing, const char *name, gw_error *error)
{
    gw_error cause;
    gw_sandbox *sandbox = add_handle(listing);
    if (!sandbox)
        return fail_no_memory(error);
    if (!store_load(listing->provider->home, name, &sandbox->saved, &cause))
        return GW_OK;
    if (cause.code != GW_ERR_NOT_FOUND)
        loop_log(listing->provider->loop, GW_LOG_WARNING, "%s", cause.message);
    gw_sandbox_close(listing->items[--listing->count]);
    return GW_OK;
}

static gw_code load_saved(struct listing *listing, gw_error *error)
{
    char **names = NULL;
    gw_code code = store_names(listing->provider->home, &names, error);
    for (const char *const *name = texts_view(names); *name && !code; name++)
        code = add_saved(listing, *name, error);
    texts_free(&names);
    listing->saved_count = listing->count;
    return code;
}

static gw_code note_listed(void *arg, const struct request *request, struct json item,
                           gw_error *error)
{
    struct listing *listing = arg;
    bool known = false;
    gw_code code = GW_OK;
    for (size_t i = 0; i < listing->saved_count && !code; i++) {
        gw_sandbox *sandbox = listing->items[i];
        if (sandbox->saved.id && json_is(json_get(item, "sandboxID"), sandbox->saved.id)) {
            known = true;
            code = e2b_note_info(sandbox, request, item, error);
        }
    }
    if (known || !listing->all)
        return code;
    gw_sandbox *sandbox = add_handle(listing);
    return sandbox ? e2b_take_listed(sandbox, NULL, request, item, error) : fail_no_memory(error);
}

static bool has_kind(const struct listing *listing, gw_sandbox_kind kind)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i]->saved.kind == kind)
            return true;
    return false;
}

static gw_code refresh_kind(struct listing *listing, gw_sandbox_kind kind, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; i < listing->count && !code; i++)
        if (listing->items[i]->saved.kind == kind && listing->items[i]->state == STATE_UNKNOWN)
            code = gw_sandbox_refresh(listing->items[i], error);
    return code;
}

/* One listing covers most. Those that it leaves out are adopted or gone, and are asked after. */
static gw_code ask_e2b(struct listing *listing, gw_error *error)
{
    struct search search = {.key = META_MARK, .value = "1", .found = note_listed, .arg = listing};
    gw_error cause;
    if (!listing->all && !has_kind(listing, GW_SANDBOX_E2B))
        return GW_OK;
    if (!e2b_search(listing->provider, &search, &cause) &&
        !refresh_kind(listing, GW_SANDBOX_E2B, &cause))
        return GW_OK;
    if (cause.code == GW_ERR_CANCELLED || (listing->all && listing->provider->api_key))
        return fail_as(error, &cause);
    loop_log(listing->provider->loop, GW_LOG_WARNING, "E2B was not asked: %s", cause.message);
    return GW_OK;
}

static int by_name(const void *left, const void *right)
{
    const struct saved *a = &(*(gw_sandbox *const *)left)->saved;
    const struct saved *b = &(*(gw_sandbox *const *)right)->saved;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->created_ms > b->created_ms) - (a->created_ms < b->created_ms);
}

gw_code gw_sandboxes(gw_provider *provider, uint32_t flags, gw_sandbox_list **list, gw_error *error)
{
    *list = NULL;
    struct listing *listing = malloc(sizeof *listing);
    if (!listing)
        return fail_no_memory(error);
    *listing = (struct listing){.provider = provider, .all = flags & GW_LIST_ALL};

    gw_code code = load_saved(listing, error);
    if (!code && !(flags & GW_LIST_UNASKED) &&
        !(code = refresh_kind(listing, GW_SANDBOX_LOCAL, error)))
        code = ask_e2b(listing, error);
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

void gw_sandbox_list_free(gw_sandbox_list *list)
{
    if (!list)
        return;
    struct listing *listing = CONTAINER_OF(list, struct listing, list);
    for (size_t i = 0; i < listing->count; i++)
        gw_sandbox_close(listing->items[i]);
    free(listing->items);
    free(listing);
}
