/* Operations on one name, and listings. */
#include <stdlib.h>
#include <string.h>

#include "host/link/client.h"
#include "protocol/disk/entry.h"

const char *gw_file_type_name(gw_file_type type)
{
    return entry_type_name((enum entry_type)type);
}

/* The strings stay the JSON's. */
static gw_file_info info_of(struct json status, const char *name)
{
    gw_file_info info = {
        .name = name,
        .target = json_bytes_text(json_get(status, "target")),
        .type = GW_FILE_REGULAR,
        .mode = json_u64_or(json_get(status, "mode"), 0) & MODE_BITS,
        .uid = (uint32_t)json_u64_or(json_get(status, "uid"), 0),
        .gid = (uint32_t)json_u64_or(json_get(status, "gid"), 0),
        .size = json_u64_or(json_get(status, "size"), 0),
        .mtime_ns = (uint32_t)json_u64_or(json_get(status, "mtime_ns"), 0),
    };
    json_to_i64(json_get(status, "mtime"), &info.mtime);
    struct json type = json_get(status, "type");
    while (info.type < GW_FILE_OTHER && !json_is(type, gw_file_type_name(info.type)))
        info.type++;
    return info;
}

/* One allocation, with the strings after the struct. */
static gw_file_info *copy_info(gw_file_info info)
{
    size_t name_size = strlen(info.name) + 1;
    size_t target_size = info.target ? strlen(info.target) + 1 : 0;
    gw_file_info *copy = malloc(sizeof *copy + name_size + target_size);
    if (!copy)
        return NULL;
    char *strings = (char *)(copy + 1);
    *copy = info;
    copy->name = memcpy(strings, info.name, name_size);
    if (info.target)
        copy->target = memcpy(strings + name_size, info.target, target_size);
    return copy;
}

gw_code gw_file_stat(gw_view *view, const char *path, uint32_t flags, gw_file_info **info,
                     gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    json_put_bool(&members, "follow", flags & GW_STAT_FOLLOW);
    struct call call = {0};
    gw_code code = call_run(&call, view->client, "fs.stat", &members, error);
    *info = !code && path ? copy_info(info_of(call.reply, path)) : NULL;
    call_end(&call);
    return !code && !*info ? fail_no_memory(error) : code;
}

void gw_file_info_free(gw_file_info *info)
{
    free(info);
}

gw_code gw_file_mkdir(gw_view *view, const char *path, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    return call_run(NULL, view->client, "fs.mkdir", &members, error);
}

gw_code gw_file_move(gw_view *view, const char *from, const char *to, uint32_t flags,
                     gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "from", from);
    json_put_bytes_text(&members, "to", to);
    json_put_bool(&members, "into", flags & GW_MOVE_INTO);
    json_put_bool(&members, "replace", !(flags & GW_MOVE_NO_REPLACE));
    return call_run(NULL, view->client, "fs.move", &members, error);
}

gw_code gw_file_remove(gw_view *view, const char *path, uint32_t flags, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    json_put_bool(&members, "recursive", flags & GW_REMOVE_RECURSIVE);
    json_put_bool(&members, "missing_ok", flags & GW_REMOVE_MISSING_OK);
    return call_run(NULL, view->client, "fs.remove", &members, error);
}

gw_code gw_file_chmod(gw_view *view, const char *path, uint32_t mode, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    json_put_u64(&members, "mode", mode);
    return call_run(NULL, view->client, "fs.chmod", &members, error);
}

gw_code gw_file_symlink(gw_view *view, const char *target, const char *path, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    json_put_bytes_text(&members, "target", target);
    return call_run(NULL, view->client, "fs.symlink", &members, error);
}

/* ---- Listings ---- */

struct gw_listing {
    gw_client *client;
    struct buf path; /* as the request's member */
    struct call page;
    bool page_is_read; /* `next` has been set from it */
    struct json next;
    gw_file_info info;
};

static gw_code ask_for_page(gw_listing *listing, const char *cursor, gw_error *error)
{
    struct buf members = {0};
    json_put_source(&members, NULL, listing->path.data, listing->path.len);
    json_put_text(&members, "cursor", cursor);
    call_end(&listing->page);
    listing->page_is_read = false;
    gw_code code = call_start(&listing->page, listing->client, "fs.list", &members, error);
    buf_free(&members);
    return code;
}

gw_code gw_listing_open(gw_view *view, const char *path, gw_listing **listing, gw_error *error)
{
    *listing = NULL;
    if (loop_admit(view->client->loop, NULL, error))
        return GW_ERR_INVALID;
    gw_listing *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    made->client = view->client;
    json_put_bytes_text(&made->path, "path", path);
    gw_code code = made->path.failed ? fail_no_memory(error) : ask_for_page(made, NULL, error);
    if (!code && !(code = call_wait(&made->page, GW_FOREVER, error)))
        *listing = made;
    else
        gw_listing_close(made);
    return code;
}

/* Makes `next` an entry, if there is one more. */
static gw_code turn_pages(gw_listing *listing, int timeout_ms, gw_error *error)
{
    gw_loop *loop = listing->client->loop;
    uint64_t deadline = deadline_after(loop, timeout_ms);
    gw_code code = GW_OK;
    while (!code && !json_exists(listing->next)) {
        if (listing->page_is_read) {
            const char *cursor = json_text(json_get(listing->page.reply, "cursor"));
            code = cursor ? ask_for_page(listing, cursor, error) : GW_END;
        } else if (!(code = call_wait(&listing->page, timeout_until(loop, deadline), error))) {
            listing->next = json_first(json_get(listing->page.reply, "entries"), JSON_ARRAY);
            listing->page_is_read = true;
        }
    }
    return code;
}

gw_code gw_listing_next(gw_listing *listing, const gw_file_info **info, int timeout_ms,
                        gw_error *error)
{
    *info = NULL;
    if (loop_admit(listing->client->loop, listing, error))
        return GW_ERR_INVALID;
    gw_code code = json_exists(listing->next) ? GW_OK : turn_pages(listing, timeout_ms, error);
    if (code)
        return code;
    /* Callers will join the name to a path of their own. */
    const char *name = json_bytes_text(json_get(listing->next, "name"));
    if (!name || !*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
        return fail(error, GW_ERR_PROTOCOL, "the bridge listed a name that no directory can hold");
    listing->info = info_of(listing->next, name);
    listing->next = json_next(listing->next);
    *info = &listing->info;
    return GW_OK;
}

void gw_listing_close(gw_listing *listing)
{
    if (!listing || !loop_may_free(listing->client->loop, listing))
        return;
    call_end(&listing->page);
    buf_free(&listing->path);
    free(listing);
}
