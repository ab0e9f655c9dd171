#include "host/files/scan.h"

#include <string.h>

#include "protocol/disk/ignore.h"

gw_code join_patterns(const char *const *patterns, struct buf *lines, gw_error *error)
{
    for (; patterns && *patterns; patterns++) {
        if (strchr(*patterns, '\n'))
            return fail(error, GW_ERR_INVALID, "a pattern cannot hold a newline; use ? for it");
        /* In a file, "#a" would be a comment, and "./a" would match nothing. */
        const char *pattern = *patterns + (strncmp(*patterns, "./", 2) == 0);
        buf_printf(lines, "%s%s\n", *pattern == '#' ? "\\" : "", pattern);
    }
    return lines->failed ? fail_no_memory(error) : GW_OK;
}

struct collector {
    struct file_op op;
    const struct walk *walk;
    struct manifest *manifest;
};

static enum walk_verdict collect_seen(void *user, const struct sighting *seen)
{
    struct collector *collector = user;
    struct channel *channel = &collector->op.channel;
    const struct walk *walk = collector->walk;
    if (walk->visit && walk->visit(walk->user, seen) == WALK_PAST)
        return WALK_PAST;
    bool ok = channel->ops->pulse(channel) &&
              manifest_add(collector->manifest, &seen->entry, &channel->fault);
    return ok ? WALK_ON : WALK_STOP;
}

gw_code scan_host(gw_client *client, const struct walk *walk, struct manifest *manifest,
                  gw_error *error)
{
    struct collector collector = {.walk = walk, .manifest = manifest};
    file_op_init(&collector.op, client);
    struct walk collecting = *walk;
    collecting.visit = collect_seen;
    collecting.user = &collector;
    bool ok = walk_tree(&collecting, &collector.op.channel.fault);
    gw_code code = ok ? GW_OK : file_op_explain(&collector.op, error);
    file_op_close(&collector.op);
    return code;
}

gw_code scan_sandbox_start(struct file_op *op, const struct walk *walk, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", walk->top);
    json_put_bool(&members, "gitignore", walk->gitignore);
    json_put_bool(&members, "lenient", walk->lenient);
    put_patterns(&members, "exclude", (const char *[]){walk->exclude, NULL});
    if (walk->lineage) {
        json_open_object(&members, "inherited");
        json_put_bytes_text(&members, "prefix", buf_text(&walk->lineage->prefix));
        json_put_bytes_text(&members, "rules", buf_text(&walk->lineage->rules));
        json_close_object(&members);
    }
    return file_op_start(op, "fs.scan", &members, FILE_OP_RECEIVES | FILE_OP_BURST, error);
}

static bool fits(const struct manifest *manifest, const struct entry *entry,
                 const struct ignore *exclude)
{
    bool is_directory = entry->type == ENTRY_DIRECTORY;
    if (manifest->count == 0)
        return is_directory && entry->path[0] == '\0';
    const struct entry *parent = manifest_find_parent(manifest, entry->path);
    return parent && parent->type == ENTRY_DIRECTORY && entry->type != ENTRY_MISSING &&
           manifest_precedes(manifest, entry->path) &&
           !ignore_matches(exclude, 0, entry->path, is_directory);
}

static bool collect(struct channel *channel, const struct ignore *exclude,
                    struct manifest *manifest)
{
    for (struct entry entry; entry_read(channel, &entry);) {
        if (!entry.path)
            return manifest->count > 0 ||
                   fault_set(&channel->fault, FAULT_CORRUPT, "the bridge listed no tree at all");
        if (!fits(manifest, &entry, exclude))
            return fault_set(
                &channel->fault, FAULT_CORRUPT,
                "refused \"%.300s\", which has no place in the tree that was asked for",
                entry.path);
        if (!manifest_add(manifest, &entry, &channel->fault))
            return false;
    }
    return false;
}

gw_code scan_sandbox_collect(struct file_op *op, const struct walk *walk, struct manifest *manifest,
                             gw_error *error)
{
    struct ignore exclude = {0};
    bool ok = ignore_add(&exclude, walk->exclude ? walk->exclude : "", 0) &&
              collect(&op->channel, &exclude, manifest);
    ignore_free(&exclude);
    return ok ? GW_OK : file_op_explain(op, error);
}

gw_code scan_sandbox(gw_client *client, const struct walk *walk, struct manifest *manifest,
                     gw_error *error)
{
    struct file_op op;
    file_op_init(&op, client);
    gw_code code = scan_sandbox_start(&op, walk, error);
    if (!code)
        code = scan_sandbox_collect(&op, walk, manifest, error);
    file_op_close(&op);
    return code;
}

gw_code scan_drop_marked(struct manifest *manifest, gw_error *error)
{
    size_t first = 0;
    while (first < manifest->count && manifest_at(manifest, first)->action != ACTION_REMOVE)
        first++;
    if (first == manifest->count)
        return GW_OK;
    struct manifest kept = {0};
    struct fault fault;
    const char *dropped = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->count; i++) {
        const struct entry *entry = manifest_at(manifest, i);
        if (dropped && path_is_below(entry->path, dropped))
            continue;
        dropped = entry->action == ACTION_REMOVE ? entry->path : NULL;
        ok = dropped || manifest_add(&kept, entry, &fault);
    }
    manifest_free(manifest);
    *manifest = kept;
    return ok ? GW_OK : fail_with_fault(error, &fault);
}
