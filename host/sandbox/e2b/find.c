#include "host/sandbox/e2b/find.h"

#include <stdlib.h>
#include <string.h>

#include "host/sandbox/e2b/launch.h"
#include "host/sandbox/listing.h"

#define PAGES_MAX 1000

/* ---- Listing ---- */

static void encode_twice(struct buf *out, const char *text)
{
    struct buf once = {0};
    url_encode(&once, text);
    url_encode(out, buf_text(&once));
    out->failed |= once.failed;
    buf_free(&once);
}

/* E2B decodes the filter three times. */
static void write_query(struct buf *query, const struct e2b_search *search, const char *next_token)
{
    struct buf filter = {0};
    encode_twice(&filter, search->key);
    buf_add_char(&filter, '=');
    encode_twice(&filter, search->value);

    buf_clear(query);
    buf_add_text(query, "metadata=");
    url_encode(query, buf_text(&filter));
    buf_add_text(query, "&state=running,paused");
    if (next_token) {
        buf_add_text(query, "&nextToken=");
        url_encode(query, next_token);
    }
    query->failed |= filter.failed;
    buf_free(&filter);
}

/* Matches get killed, so a server that ignored the filter must not be believed. */
static gw_code visit_page(const struct e2b_search *search, const struct e2b_request *request,
                          gw_error *error)
{
    bool is_list = json_type(request->json) == JSON_ARRAY;
    if (search->got_no_list)
        *search->got_no_list = !is_list;
    if (!is_list)
        return fail(error, GW_ERR_PROVIDER,
                    "E2B's list of sandboxes is no list; check E2B_API_URL");
    JSON_EACH (item, request->json) {
        gw_code code;
        if (json_is(json_get(json_get(item, "metadata"), search->key), search->value) &&
            (code = search->found(search->arg, request, item, error)))
            return code;
    }
    return GW_OK;
}

gw_code e2b_search(gw_provider *provider, const struct e2b_search *search, gw_error *error)
{
    struct e2b_request request = {.shielded = search->shielded};
    struct buf query = {0};
    gw_code code;
    int pages = 0;
    do {
        write_query(&query, search, request.next_token);
        if (query.failed)
            code = fail_no_memory(error);
        else if (++pages > PAGES_MAX)
            code = fail(error, GW_ERR_PROVIDER, "E2B's list of sandboxes does not end");
        else if (!(code = api_call(&request, provider, error, "/v2/sandboxes?%s", query.data)))
            code = visit_page(search, &request, error);
    } while (!code && request.next_token);
    e2b_request_end(&request);
    buf_free(&query);
    return code;
}

/* ---- From a listing to a handle ---- */

static void take_ports(struct saved *saved, const char *list)
{
    for (char *end; *list && saved->port_count < PORTS_MAX; list = end + (*end == ',')) {
        unsigned long port = strtoul(list, &end, 10);
        if (port == 0 || port > UINT16_MAX)
            break;
        saved->ports[saved->port_count++] = (uint16_t)port;
    }
    if (saved->port_count == 0)
        saved->ports[saved->port_count++] = BRIDGE_PORT_DEFAULT;
}

static bool take_metadata(struct saved *saved, struct json metadata)
{
    uint64_t seconds = strtoull(json_text_or(json_get(metadata, META_LIFETIME), ""), NULL, 10);
    saved->lifetime_ms =
        seconds ? min_u64(seconds, LIFETIME_MAX_MS / SECOND_MS) * SECOND_MS : LIFETIME_DEFAULT_MS;
    take_ports(saved, json_text_or(json_get(metadata, META_PORTS), ""));
    saved->pauses_on_expiry = json_is(json_get(metadata, META_EXPIRY), "pause");

    struct buf theirs = {0};
    json_open_object(&theirs, NULL);
    JSON_EACH_MEMBER (key, metadata)
        if (!e2b_is_our_key(key))
            json_put_value(&theirs, json_text_or(key, ""), json_next(key));
    json_close_object(&theirs);
    saved->metadata = buf_take(&theirs);
    return saved->metadata != NULL;
}

/* Fills a new handle, under `name` or else the name that the sandbox was given. */
static gw_code take_listed(gw_sandbox *sandbox, const char *name, const struct e2b_request *request,
                           struct json item, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    struct json metadata = json_get(item, "metadata");
    const char *id = json_text(json_get(item, "sandboxID"));
    const char *template_name =
        json_text_or(json_get(item, "alias"), json_text(json_get(item, "templateID")));
    if (!name)
        name = json_text(json_get(metadata, META_NAME));
    gw_code code;
    if ((code = e2b_note_id(sandbox, id, error)) ||
        (code =
             handle_init(sandbox, sandbox->kind, store_check_name(name, NULL) ? id : name, error)))
        return code;
    if (!take_metadata(saved, metadata) || !text_set(&saved->template_name, template_name))
        return fail_no_memory(error);
    if ((code = e2b_note_info(sandbox, request, item, error)))
        return code;
    saved->created_ms = api_time(request, json_get(item, "startedAt"));
    saved->ready = true;
    return GW_OK;
}

/* ---- Adding to a listing ---- */

struct additions {
    struct sandbox_listing *listing;
    const struct sandbox_kind *kind;
};

/* A create that was cut short has left a record with the tag, but no id. */
static bool has_saved_tag(const struct sandbox_listing *listing, struct json item)
{
    struct json tag = json_get(json_get(item, "metadata"), META_TAG);
    for (size_t i = 0; i < listing->saved_count; i++)
        if (json_is(tag, listing->items[i]->saved.tag))
            return true;
    return false;
}

static gw_code add_unsaved(const struct additions *additions, const struct e2b_request *request,
                           struct json item, gw_error *error)
{
    gw_sandbox *sandbox = handle_new(additions->listing->provider);
    if (!sandbox)
        return fail_no_memory(error);
    sandbox->kind = additions->kind;
    gw_code code = take_listed(sandbox, NULL, request, item, error);
    sandbox->elsewhere = !has_saved_tag(additions->listing, item);
    if (!code)
        return listing_add(additions->listing, sandbox, error);
    gw_sandbox_close(sandbox);
    return code;
}

static gw_code note_listed(void *arg, const struct e2b_request *request, struct json item,
                           gw_error *error)
{
    const struct additions *additions = arg;
    const struct sandbox_listing *listing = additions->listing;
    bool known = false;
    gw_code code = GW_OK;
    for (size_t i = 0; i < listing->saved_count && !code; i++) {
        gw_sandbox *sandbox = listing->items[i];
        if (sandbox->saved.id && json_is(json_get(item, "sandboxID"), sandbox->saved.id)) {
            known = true;
            code = e2b_note_info(sandbox, request, item, error);
        }
    }
    return known || !listing->all ? code : add_unsaved(additions, request, item, error);
}

/* E2B's list tells neither the policy nor what happens at the deadline. Only those that run are
 * asked after, since the team's cap bounds their number. */
static gw_code refresh_others(struct sandbox_listing *listing, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; i < listing->count && !code; i++)
        if (listing->items[i]->elsewhere && listing->items[i]->state == STATE_RUNNING)
            code = e2b_refresh(listing->items[i], error);
    return code;
}

/* One search covers most. Those that it leaves out are adopted or gone, and are asked after. */
gw_code e2b_list(struct sandbox_listing *listing, const struct sandbox_kind *kind, gw_error *error)
{
    struct additions additions = {listing, kind};
    struct e2b_search search = {
        .key = META_MARK, .value = "1", .found = note_listed, .arg = &additions};
    gw_error cause;
    if (!listing->all && !listing_has(listing, kind))
        return GW_OK;
    if (!e2b_search(listing->provider, &search, &cause) && !refresh_others(listing, &cause) &&
        !listing_refresh(listing, kind, &cause))
        return GW_OK;
    if (cause.code == GW_ERR_CANCELLED || (listing->all && listing->provider->api_key))
        return fail_as(error, &cause);
    loop_log(listing->provider->loop, GW_LOG_WARNING, "E2B was not asked: %s", cause.message);
    return GW_OK;
}

/* ---- Finding one by name ---- */

struct matches {
    gw_sandbox *sandbox; /* takes the first */
    const char *name;
    size_t count;
    struct buf listed;
};

static gw_code note_match(void *arg, const struct e2b_request *request, struct json item,
                          gw_error *error)
{
    struct matches *matches = arg;
    buf_printf(&matches->listed, "\n  %s  %s, started %.19s",
               json_text_or(json_get(item, "sandboxID"), "?"),
               json_text_or(json_get(item, "state"), "?"),
               json_text_or(json_get(item, "startedAt"), "?"));
    if (++matches->count > 1)
        return GW_OK;
    return take_listed(matches->sandbox, matches->name, request, item, error);
}

/* GW_ERR_NOT_FOUND also for one that Gangway did not make, unless `anyones`. */
static gw_code find_by_id(gw_sandbox *sandbox, const char *name, const char *id, bool anyones,
                          gw_error *error)
{
    struct e2b_request request = {0};
    gw_code code = api_call(&request, sandbox->provider, error, "/sandboxes/%s", id);
    if (!code && !anyones && !json_exists(json_get(json_get(request.json, "metadata"), META_MARK)))
        code = GW_ERR_NOT_FOUND;
    if (!code)
        code = take_listed(sandbox, name, &request, request.json, error);
    e2b_request_end(&request);
    return code == GW_ERR_INVALID && !anyones ? GW_ERR_NOT_FOUND : code;
}

static gw_code find_by_name(gw_sandbox *sandbox, const char *name, gw_error *error)
{
    struct matches matches = {.sandbox = sandbox, .name = name};
    struct e2b_search search = {
        .key = META_NAME, .value = name, .found = note_match, .arg = &matches};
    gw_code code = e2b_search(sandbox->provider, &search, error);
    if (!code && matches.count > 1)
        code =
            fail(error, GW_ERR_CONFLICT,
                 "%zu sandboxes on E2B are named %s; use one of their ids in place of the name:%s",
                 matches.count, name, buf_text(&matches.listed));
    buf_free(&matches.listed);
    if (code || matches.count)
        return code ? code : e2b_refresh(sandbox, error); /* for what a listing leaves out */
    return text_is_made_of(name, TEXT_LOWER TEXT_DIGITS)
               ? find_by_id(sandbox, name, name, false, error)
               : GW_ERR_NOT_FOUND;
}

gw_code e2b_find(gw_sandbox *sandbox, const char *name, gw_error *error)
{
    gw_error cause;
    gw_code code =
        sandbox->provider->api_key ? find_by_name(sandbox, name, &cause) : GW_ERR_NOT_FOUND;
    switch (code) {
    case GW_OK:
        return GW_OK;
    case GW_ERR_NOT_FOUND:
        return fail(error, code, "E2B has no sandbox named %s", name);
    case GW_ERR_CONFLICT:
    case GW_ERR_CANCELLED:
        return fail_as(error, &cause);
    default:
        return fail(error, code, "no sandbox named %s is saved here, and looking on E2B failed: %s",
                    name, cause.message);
    }
}

/* ---- Adopting ---- */

static gw_code join(gw_sandbox *sandbox, gw_error *error)
{
    const gw_endpoint *bridge; /* finding it fetches the tokens */
    gw_code code;
    if (sandbox->state == STATE_PAUSED) {
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "sandbox %s is paused; `gangway resume %s` wakes it", sandbox->saved.name,
                 sandbox->saved.name);
        return GW_OK;
    }
    if ((code = gw_sandbox_endpoint(sandbox, 0, &bridge, error)) ||
        (code = launch_or_join(sandbox, error)))
        return code;
    return handle_connect(sandbox, error);
}

gw_code e2b_adopt(gw_sandbox *sandbox, const char *name, const char *id, uint16_t bridge_port,
                  gw_error *error)
{
    gw_code code;
    if ((code = store_check_name(name, error)) || (code = e2b_note_id(sandbox, id, error)))
        return code;
    if ((code = find_by_id(sandbox, name, id, true, error)) == GW_ERR_NOT_FOUND)
        return fail(error, code,
                    "E2B has no sandbox %s for this team; it may have expired, or be in another "
                    "region (E2B_DOMAIN)",
                    id);
    sandbox->saved.adopted = true;
    if (bridge_port)
        sandbox->saved.ports[0] = bridge_port;
    if (code || (code = store_add(sandbox->provider->home, &sandbox->saved, error)))
        return code;
    if ((code = join(sandbox, error)))
        (void)gw_sandbox_forget(sandbox, NULL);
    return code;
}
