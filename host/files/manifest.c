#include "host/files/manifest.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "protocol/base/sha256.h"

#define MANIFEST_MAX (256 * MIB)

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest_at(manifest, i));
    buf_free(&manifest->items);
    *manifest = (struct manifest){0};
}

bool manifest_add_step(struct manifest *manifest, const struct entry *entry,
                       enum entry_action action, struct fault *fault)
{
    size_t path_size = strlen(entry->path) + 1, target_size = strlen(entry->target) + 1;
    size_t size = sizeof *entry + path_size + target_size + (entry->digest ? SHA256_LEN : 0);
    if (size > MANIFEST_MAX - manifest->bytes)
        return fault_set(fault, FAULT_LIMIT,
                         "a tree has more than %zu names; copy it in parts, or exclude some",
                         manifest->count);
    struct entry *copy = malloc(size);
    if (!copy || !buf_add(&manifest->items, (void *)&copy, sizeof(struct entry *))) {
        free(copy);
        return fault_set(fault, FAULT_NO_MEMORY, "no memory for the names in a tree");
    }
    char *tail = (char *)(copy + 1);
    *copy = *entry;
    copy->action = action;
    copy->path = memcpy(tail, entry->path, path_size);
    copy->target = memcpy(tail + path_size, entry->target, target_size);
    if (entry->digest)
        copy->digest = memcpy(tail + path_size + target_size, entry->digest, SHA256_LEN);
    manifest->count++;
    manifest->bytes += size;
    return true;
}

bool manifest_add(struct manifest *manifest, const struct entry *entry, struct fault *fault)
{
    return manifest_add_step(manifest, entry, ACTION_NONE, fault);
}

struct entry *manifest_find(const struct manifest *manifest, const char *path)
{
    for (size_t low = 0, high = manifest->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = path_compare(manifest_at(manifest, middle)->path, path);
        if (order == 0)
            return manifest_at(manifest, middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

struct entry *manifest_find_parent(const struct manifest *manifest, const char *path)
{
    char parent[ENTRY_PATH_MAX];
    size_t len = excess((size_t)(path_name(path) - path), 1);
    if (*path == '\0' || len >= sizeof parent)
        return NULL;
    memcpy(parent, path, len);
    parent[len] = '\0';
    return manifest_find(manifest, parent);
}

bool manifest_precedes(const struct manifest *manifest, const char *path)
{
    return manifest->count == 0 ||
           path_compare(manifest_at(manifest, manifest->count - 1)->path, path) < 0;
}

bool next_pair(struct pairing *pairing, const struct entry **left, const struct entry **right)
{
    bool has_left = pairing->left_at < pairing->left->count;
    bool has_right = pairing->right_at < pairing->right->count;
    if (has_left && has_right) {
        int order = path_compare(manifest_at(pairing->left, pairing->left_at)->path,
                                 manifest_at(pairing->right, pairing->right_at)->path);
        has_left = order <= 0;
        has_right = order >= 0;
    }
    *left = has_left ? manifest_at(pairing->left, pairing->left_at++) : NULL;
    *right = has_right ? manifest_at(pairing->right, pairing->right_at++) : NULL;
    return *left || *right;
}

bool manifest_changes(const struct manifest *old, const struct manifest *fresh,
                      struct manifest *changes, struct fault *fault)
{
    struct pairing pairing = {.left = old, .right = fresh};
    for (const struct entry *was, *now; next_pair(&pairing, &was, &now);) {
        struct entry change = now ? *now : entry_missing(was->path);
        if (*change.path && !entry_same(was, now) && !manifest_add(changes, &change, fault))
            return false;
    }
    return true;
}

static struct entry directory_at(const char *path)
{
    return (struct entry){.path = path, .target = "", .type = ENTRY_DIRECTORY, .mode = 0755};
}

/* In the order of a walk, the last entry shares with the next all the parents that it has yet. */
static bool graft(struct manifest *tree, const struct entry *entry, bool is_change,
                  struct fault *fault)
{
    struct entry *last = tree->count > 0 ? manifest_at(tree, tree->count - 1) : NULL;
    if (last && last->type != ENTRY_DIRECTORY && path_is_below(entry->path, last->path)) {
        if (!is_change)
            return true;
        *last = directory_at(last->path);
    }
    char parent[ENTRY_PATH_MAX];
    size_t len = 0;
    while (last && last->path[len] && last->path[len] == entry->path[len])
        len++;
    len += last && last->path[len] == '\0' && entry->path[len] == '/';
    for (; entry->path[len] && len < sizeof parent; len++) {
        if (entry->path[len] != '/')
            continue;
        memcpy(parent, entry->path, len);
        parent[len] = '\0';
        struct entry directory = directory_at(parent);
        if (!manifest_add(tree, &directory, fault))
            return false;
    }
    return manifest_add_step(tree, entry, entry->action, fault);
}

bool manifest_apply(struct manifest *tree, const struct manifest *changes, bool only_made,
                    struct fault *fault)
{
    struct manifest merged = {0};
    struct pairing pairing = {.left = tree, .right = changes};
    for (const struct entry *old, *change; next_pair(&pairing, &old, &change);) {
        bool counts = change && (!only_made || change->action == ACTION_MAKE);
        const struct entry *kept = counts ? change : old;
        if (kept && kept->type != ENTRY_MISSING && !graft(&merged, kept, counts, fault)) {
            manifest_free(&merged);
            return false;
        }
    }
    manifest_free(tree);
    *tree = merged;
    return true;
}

bool entry_same(const struct entry *a, const struct entry *b)
{
    if (!a || !b)
        return (!a || a->type == ENTRY_MISSING) && (!b || b->type == ENTRY_MISSING);
    if (a->type != b->type)
        return false;
    if (a->type != ENTRY_FILE)
        return strcmp(a->target, b->target) == 0;
    return a->digest && b->digest && memcmp(a->digest, b->digest, SHA256_LEN) == 0 &&
           !((a->mode ^ b->mode) & S_IXUSR);
}

bool entry_same_status(const struct entry *a, const struct entry *b)
{
    return a->type == b->type && a->size == b->size && a->mode == b->mode && a->mtime == b->mtime &&
           a->mtime_ns == b->mtime_ns;
}

bool is_in_git(const char *path)
{
    for (size_t len; *path; path += len + (path[len] == '/')) {
        len = strcspn(path, "/");
        if (len == strlen(".git") && strncasecmp(path, ".git", len) == 0)
            return true;
    }
    return false;
}
