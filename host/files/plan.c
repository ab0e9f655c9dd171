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
    const struct entry *fresh = manifest_find(planning->source, old->path);
    bool deletes = planning->options->flags & GW_COPY_DELETE;
    bool in_the_way =
        fresh && fresh->type != ENTRY_OTHER && is_directory(fresh) != is_directory(old);
    if (in_the_way && !deletes && index + 1 < target->count &&
        path_is_below(manifest_at(target, index + 1)->path, old->path))
        return fault_set(fault, FAULT_CONFLICT,
                         "%.300s is no directory in the source, but one with files in the target; "
                         "remove it, or sync with GW_COPY_DELETE",
                         old->path);
    if (in_the_way || (deletes && !fresh)) {
        old->action = is_directory(old) && !in_the_way ? ACTION_PRUNE : ACTION_REMOVE;
        disturb_parent(planning, old->path);
    }
    return true;
}

static bool same_content(const struct entry *fresh, const struct entry *old)
{
    if (fresh->type != old->type)
        return false;
    return fresh->type == ENTRY_FILE ? fresh->size == old->size && same_mtime(fresh, old)
                                     : strcmp(fresh->target, old->target) == 0;
}

static bool same_mode(const struct planning *planning, const struct entry *fresh,
                      const struct entry *old)
{
    uint32_t bits = is_directory(fresh) ? MODE_BITS : planning->file_mode_bits;
    return fresh->type == ENTRY_SYMLINK || (fresh->mode & bits) == (old->mode & bits);
}

static void mark_change(const struct planning *planning, struct entry *fresh)
{
    const struct entry *old = manifest_find(planning->target, fresh->path);
    bool is_top = fresh->path[0] == '\0';
    if (fresh->type == ENTRY_OTHER) {
        tell_change(planning->options, GW_CHANGE_SKIPPED, fresh);
    } else if (!old || !same_content(fresh, old)) {
        fresh->action = ACTION_MAKE;
        disturb_parent(planning, fresh->path);
        bool replaces = old && old->action == ACTION_NONE;
        if (!is_top)
            tell_change(planning->options, replaces ? GW_CHANGE_CHANGED : GW_CHANGE_ADDED, fresh);
    } else if (!is_top && !same_mode(planning, fresh, old)) {
        fresh->action = ACTION_SETTLE;
        tell_change(planning->options, GW_CHANGE_CHANGED, fresh);
    } else if (!is_top && !same_mtime(fresh, old)) {
        fresh->action = ACTION_SETTLE;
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
        const struct entry *fresh = manifest_find(planning->source, old->path);
        if ((old->action != ACTION_NONE || (fresh && fresh->action != ACTION_NONE)) &&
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
        const struct entry *fresh = manifest_at(source, i);
        if (fresh->action == ACTION_MAKE ||
            (fresh->action == ACTION_SETTLE && !is_directory(fresh)))
            ok = manifest_add_step(steps, fresh, fresh->action, fault);
    }
    for (size_t i = source->count; ok && i-- > 0;) {
        const struct entry *fresh = manifest_at(source, i);
        if (fresh->action != ACTION_NONE && is_directory(fresh))
            ok = manifest_add_step(steps, fresh, ACTION_SETTLE, fault);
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
