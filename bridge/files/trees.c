/* Whole trees. The client decides what is to move; the bridge describes, sends and applies. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bridge/files/operations.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/tree.h"
#include "protocol/disk/walk.h"

static enum walk_verdict send_seen(void *channel, const struct sighting *seen)
{
    return entry_write(channel, &seen->entry) ? WALK_ON : WALK_STOP;
}

static bool arg_lineage(struct json given, struct lineage *lineage, struct fault *fault)
{
    const char *prefix = "", *rules = "";
    if (!arg_string(given, "prefix", &prefix, fault) || !arg_string(given, "rules", &rules, fault))
        return false;
    if (*path_name(prefix))
        return fault_set(fault, FAULT_INVALID, "\"prefix\" must be empty or end in a slash");
    return (buf_add_text(&lineage->prefix, prefix) && buf_add_text(&lineage->rules, rules)) ||
           fault_set_errno(fault, ENOMEM, "cannot keep the rules");
}

bool fs_scan(struct file_task *task, struct json args)
{
    struct walk walk = {.visit = send_seen, .user = &task->channel};
    struct json inherited = json_get(args, "inherited");
    struct lineage lineage = {0};
    struct buf exclude = {0};
    bool ok = arg_path(args, "path", &walk.top, task->fault) &&
              arg_bool(args, "gitignore", &walk.gitignore, task->fault) &&
              arg_bool(args, "lenient", &walk.lenient, task->fault) &&
              arg_patterns(args, "exclude", &exclude, task->fault) &&
              arg_lineage(inherited, &lineage, task->fault);
    walk.exclude = buf_text(&exclude);
    walk.lineage = json_is_set(inherited) ? &lineage : NULL;
    ok = ok && walk_tree(&walk, task->fault) && channel_write_end(&task->channel);
    lineage_free(&lineage);
    buf_free(&exclude);
    return ok;
}

static bool answer(struct tree *tree, const char *path, bool digests)
{
    struct entry entry;
    return digests ? tree_describe(tree, path, &entry) && entry_write(tree->channel, &entry)
                   : tree_send(tree, path, false, &entry);
}

bool fs_get(struct file_task *task, struct json args)
{
    const char *path;
    bool digests = false;
    if (!arg_path(args, "path", &path, task->fault) ||
        !arg_bool(args, "digests", &digests, task->fault))
        return false;
    struct tree tree;
    struct entry wanted;
    bool ok = tree_open(&tree, path, 0, &task->channel, NULL);
    while (ok && (ok = entry_read(&task->channel, &wanted)) && wanted.path)
        ok = answer(&tree, wanted.path, digests);
    tree_close(&tree);
    return ok && channel_write_end(&task->channel);
}

/* What the client saw at the path of the next step, and judged safe to replace. */
struct expectation {
    struct tree_guard guard;
    enum entry_type type;
    uint64_t size, ctime;
};

/* A directory needs no guard: none is removed or replaced while it holds anything. */
static bool is_as_expected(struct tree_guard *guard, const struct entry *now, struct fault *fault)
{
    const struct expectation *seen = CONTAINER_OF(guard, struct expectation, guard);
    return now->type == ENTRY_DIRECTORY ||
           (now->type == seen->type && now->size == seen->size && now->ctime == seen->ctime) ||
           fault_set(fault, FAULT_CONFLICT, "%.300s was changed meanwhile", now->path);
}

static bool apply_all(struct file_task *task, const char *path, bool edits)
{
    struct expectation expected = {.guard.consents = is_as_expected};
    struct tree tree;
    struct entry entry;
    char name[ENTRY_PATH_MAX];
    bool ok = tree_open(&tree, path, TREE_CREATE, &task->channel, &task->draft_log.drafting);
    tree.guard = edits ? &expected.guard : NULL;
    while (ok && (ok = entry_read(&task->channel, &entry)) && entry.path) {
        /* The guard needs the path after the content has taken its place in the channel. */
        entry.path = memcpy(name, entry.path, strlen(entry.path) + 1);
        entry.mtime_ns = edits ? UTIME_NOW : entry.mtime_ns;
        ok = tree_apply(&tree, &entry);
        enum entry_type type = entry.action == ACTION_NONE ? entry.type : ENTRY_MISSING;
        expected = (struct expectation){expected.guard, type, entry.size, entry.ctime};
    }
    tree_close(&tree);
    return ok;
}

bool fs_put(struct file_task *task, struct json args)
{
    const char *given, *name = NULL;
    struct buf path = {0};
    bool edits = false;
    bool ok = arg_path(args, "path", &given, task->fault) &&
              arg_bool(args, "edits", &edits, task->fault) &&
              arg_string(args, "name", &name, task->fault) &&
              path_into(&path, given, access(given, F_OK) == 0 ? name : NULL, task->fault) &&
              apply_all(task, path.data, edits);
    buf_free(&path);
    return ok;
}
