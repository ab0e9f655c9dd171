/* scan_included(): a second scan that ignores nothing, from which the patterns pick. So it asks
 * nothing new of a walk, or of a bridge. */
#include "host/files/scan.h"
#include "protocol/disk/ignore.h"

/* Marks what matches, all below it, and the directories that lead to it. */
static void pick(const struct ignore *include, const struct manifest *all)
{
    const char *matched = NULL;
    for (size_t i = 1; i < all->count; i++) {
        struct entry *entry = manifest_at(all, i);
        if (!matched || !path_is_below(entry->path, matched)) {
            if (!ignore_matches(include, 0, entry->path, entry->type == ENTRY_DIRECTORY))
                continue;
            matched = entry->path;
        }
        for (; entry && entry->action == ACTION_NONE;
             entry = manifest_find_parent(all, entry->path))
            entry->action = ACTION_MAKE;
    }
}

static gw_code add_picked(struct manifest *manifest, const struct manifest *all, gw_error *error)
{
    struct manifest merged = {0};
    struct fault fault;
    bool ok = true;
    for (size_t i = 0, k = 0; ok && (i < manifest->count || k < all->count);) {
        const struct entry *had = i < manifest->count ? manifest_at(manifest, i) : NULL;
        const struct entry *more = k < all->count ? manifest_at(all, k) : NULL;
        int order = !more ? -1 : !had ? 1 : path_compare(had->path, more->path);
        if (order <= 0 || more->action == ACTION_MAKE)
            ok = manifest_add(&merged, order <= 0 ? had : more, &fault);
        i += order <= 0;
        k += order >= 0;
    }
    manifest_free(manifest);
    *manifest = merged;
    return ok ? GW_OK : fail_with_fault(error, &fault);
}

gw_code scan_included(scan_fn *scan, gw_client *client, const struct walk *walk,
                      const char *const *include, struct manifest *manifest, gw_error *error)
{
    if (!walk->gitignore || !include || !*include)
        return GW_OK;
    struct buf lines = {0}, exclude = {0};
    struct ignore patterns = {0};
    struct manifest all = {0};
    gw_code code = join_patterns(include, &lines, error);
    ignore_fence(buf_text(&lines), &exclude);
    if (!code && !(buf_printf(&exclude, "%s\n.git\n", walk->exclude) &&
                   ignore_add(&patterns, buf_text(&lines), 0)))
        code = fail_no_memory(error);
    struct walk wider = {.top = walk->top, .exclude = exclude.data, .lenient = true};
    if (!code && !(code = scan(client, &wider, &all, error))) {
        pick(&patterns, &all);
        code = add_picked(manifest, &all, error);
    }
    manifest_free(&all);
    ignore_free(&patterns);
    buf_free(&lines);
    buf_free(&exclude);
    return code;
}
