#include "host/files/manifest.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "protocol/sha256.h"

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

bool is_in_git(const char *path)
{
    for (size_t len; *path; path += len + (path[len] == '/')) {
        len = strcspn(path, "/");
        if (len == strlen(".git") && strncasecmp(path, ".git", len) == 0)
            return true;
    }
    return false;
}
