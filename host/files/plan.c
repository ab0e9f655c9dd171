#include "host/files/plan.h"

#include <string.h>

void tell_change(const gw_copy_options *options, gw_change_kind kind, const struct entry *entry)
{
    if (options->on_change)
        options->on_change(options->user,
                           &(gw_change){kind, entry->type == ENTRY_DIRECTORY, entry->path});
}

static bool is_directory(const struct entry *entry)
{
    return entry->type == ENTRY_DIRECTORY;
}

static bool same_mtime(const struct entry *a, const struct entry *b)
{
    return a->mtime == b->mtime && a->mtime_ns == b->mtime_ns;
}

/* A step inside a directory changes its mtime. */
static void disturb_parent(const struct planning *planning, const char *path)
{
    struct entry *parent = manifest_find_parent(planning->source, path);
    if (parent && is_directory(parent) && parent->action == ACTION_NONE)
        parent->action = ACTION_SETTLE;
}

/* A file can take a symlink's place in one step, but not a directory's, nor the other way round. */
static bool mark_removal(const struct planning *planning, size_t index, struct fault *fault)
{
    const struct manifest *target = planning->target;
    struct entry *old = manifest_at(target, index);
    const struct entry *new = manifest_find(planning->source, old->path);
    bool deletes = planning->options->flags & GW_COPY_DELETE;
    bool in_the_way = new &&new->type != ENTRY_OTHER &&is_directory(new) != is_directory(old);
    if (in_the_way && !deletes && index + 1 < target->count &&
        path_is_below(manifest_at(target, index + 1)->path, old->path))
        return fault_set(fault, FAULT_CONFLICT,
                         "%.300s is no directory in the source, but one with files in the target; "
                         "remove it, or sync with --delete",
                         old->path);
    if (in_the_way || (deletes && !new)) {
        old->action = is_directory(old) && !in_the_way ? ACTION_PRUNE : ACTION_REMOVE;
        disturb_parent(planning, old->path);
    }
    return true;
}

static bool same_content(const struct entry *new, const struct entry *old)
{
    if (new->type != old->type)
        return false;
    return new->type == ENTRY_FILE ? new->size == old->size &&same_mtime(new, old)
                                   : strcmp(new->target, old->target) == 0;
}

static bool same_mode(const struct planning *planning, const struct entry *new,
                      const struct entry *old)
{
    uint32_t bits = is_directory(new) ? MODE_BITS : planning->file_mode_bits;
    return new->type == ENTRY_SYMLINK || (new->mode &bits) == (old->mode & bits);
}

static void mark_change(const struct planning *planning, struct entry *new)
{
    const struct entry *old = manifest_find(planning->target, new->path);
    bool is_top = new->path[0] == '\0';
    if (new->type == ENTRY_OTHER) {
        tell_change(planning->options, GW_CHANGE_SKIPPED, new);
    } else if (!old || !same_content(new, old)) {
        new->action = ACTION_MAKE;
        disturb_parent(planning, new->path);
        bool replaces = old && old->action == ACTION_NONE;
        if (!is_top)
            tell_change(planning->options, replaces ? GW_CHANGE_CHANGED : GW_CHANGE_ADDED, new);
    } else if (!is_top && !same_mode(planning, new, old)) {
        new->action = ACTION_SETTLE;
        tell_change(planning->options, GW_CHANGE_CHANGED, new);
    } else if (!is_top && !same_mtime(new, old)) {
        new->action = ACTION_SETTLE;
    }
}

/* Making a directory that exists opens it to its owner, until it is settled. */
static bool unlock_directories(const struct planning *planning, struct manifest *steps,
                               struct fault *fault)
{
    for (size_t i = 0; i < planning->target->count; i++) {
        const struct entry *old = manifest_at(planning->target, i);
        if (!is_directory(old) || (old->mode & S_IRWXU) == S_IRWXU)
            continue;
        const struct entry *new = manifest_find(planning->source, old->path);
        if ((old->action != ACTION_NONE || (new &&new->action != ACTION_NONE)) &&
            !manifest_add_step(steps, old, ACTION_MAKE, fault))
            return false;
    }
    return true;
}

static bool add_steps(const struct planning *planning, struct manifest *steps, struct fault *fault)
{
    const struct manifest *source = planning->source, *target = planning->target;
    bool ok = unlock_directories(planning, steps, fault);
    for (size_t i = target->count; ok && i-- > 0;) {
        const struct entry *old = manifest_at(target, i);
        ok = old->action == ACTION_NONE || manifest_add_step(steps, old, old->action, fault);
    }
    for (size_t i = 0; ok && i < source->count; i++) {
        const struct entry *new = manifest_at(source, i);
        if (new->action == ACTION_MAKE || (new->action == ACTION_SETTLE && !is_directory(new)))
            ok = manifest_add_step(steps, new, new->action, fault);
    }
    for (size_t i = source->count; ok && i-- > 0;) {
        const struct entry *new = manifest_at(source, i);
        if (new->action != ACTION_NONE && is_directory(new))
            ok = manifest_add_step(steps, new, ACTION_SETTLE, fault);
    }
    return ok;
}

bool plan_copy(const struct planning *planning, struct manifest *steps, struct fault *fault)
{
    const struct manifest *target = planning->target;
    for (size_t i = 0; i < target->count; i++)
        if (!mark_removal(planning, i, fault))
            return false;
    for (size_t i = 0; i < target->count; i++)
        if (manifest_at(target, i)->action != ACTION_NONE)
            tell_change(planning->options, GW_CHANGE_REMOVED, manifest_at(target, i));
    for (size_t i = 0; i < planning->source->count; i++)
        mark_change(planning, manifest_at(planning->source, i));
    return add_steps(planning, steps, fault);
}
