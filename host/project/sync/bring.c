/* The pull of a sync, and which of the agent's changes it must not write. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/project/pull.h"
#include "host/project/sync/lookout.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/tree.h"

#define RULES_NAME ".gitignore"
#define RULES_MAX  MIB

static const char is_run[] = "this machine may run such files unasked";
static const char leads_astray[] = "it is a symlink out of the folder, or to a guarded file";
static const char is_unseen[] = "git ignores that place here, so you would not see the change";
static const char uncovers[] = "files that git ignores here would then be sent to the sandbox";

struct bring {
    struct pull_filter filter;
    gw_sync *sync;
    struct lookout lookout;
    struct opinions allowed, excluded;
    struct buf folded, path; /* scratch; a failure sticks */
};

/* `why` is NULL if the change is not guarded. It holds for the first `depth` names of the path. */
struct ruling {
    const char *why;
    size_t depth;
};

static size_t depth_of(const char *path)
{
    size_t depth = 1;
    while ((path = strchr(path, '/')))
        path++, depth++;
    return depth;
}

static size_t length_of(const char *path, size_t depth)
{
    size_t len = 0;
    while (depth-- > 0 && path[len])
        len += 1 + strcspn(path + len + 1, "/");
    return len;
}

static const char *fold(struct bring *bring, const char *path)
{
    buf_truncate(&bring->folded, 0);
    fold_path(&bring->folded, path);
    return buf_text(&bring->folded);
}

/* ---- By the path ---- */

/* How many of its names lead to what is run unasked, or 0. */
static size_t reach_of_guard(const struct lookout *lookout, const char *folded)
{
    size_t depth = opinions_reach(&lookout->installed, folded, true);
    if (depth || (depth = opinions_reach(&lookout->guarded, folded, true)))
        return depth;
    for (size_t i = 0; i < lookout->places.count; i++) {
        const char *place = lookout->places.items[i];
        if (!*place || strcmp(folded, place) == 0 || path_is_below(folded, place))
            return depth_of(place);
    }
    return 0;
}

static bool is_passage(const struct lookout *lookout, const char *folded)
{
    for (size_t i = 0; i < lookout->passages.count; i++)
        if (strcmp(folded, lookout->passages.items[i]) == 0)
            return true;
    return opinion_on(&lookout->ways, folded, true) == OPINION_YES;
}

/* How many of its names lead to something of the user's that is no part of the sync, or 0. The file
 * system is asked, since it may know that thing by this name too. */
static size_t reach_of_hidden(struct bring *bring, const char *path)
{
    struct buf *way = &bring->path;
    struct stat status;
    size_t top_len = strlen(bring->sync->folder) + 1;
    for (size_t depth = 1, len = 0; path[len]; depth++) {
        len = length_of(path, depth);
        buf_truncate(way, 0);
        if (!buf_printf(way, "%s/%.*s", bring->sync->folder, (int)len, path))
            break;
        const struct entry *listed = manifest_find(&bring->lookout.files, way->data + top_len);
        if (!listed)
            return lstat(way->data, &status) == 0 ? depth : 0;
        if (listed->type != ENTRY_DIRECTORY)
            break;
    }
    return 0;
}

/* A build would write through it. After any other name, which may be a symlink too, there is no
 * telling where ".." leads. */
static bool is_stray_link(struct bring *bring, const struct entry *link)
{
    struct buf *path = &bring->path;
    const char *target = link->target;
    bool has_descended = false;
    buf_truncate(path, 0);
    buf_add(path, link->path, excess((size_t)(path_name(link->path) - link->path), 1));
    if (*target == '/')
        return true;
    for (size_t len; !path->failed && *(target += strspn(target, "/")); target += len) {
        len = strcspn(target, "/");
        if (len > 2 || strspn(target, ".") < len) {
            buf_printf(path, "%s%.*s", path->len > 0 ? "/" : "", (int)len, target);
            has_descended = true;
        } else if (len == 2 && (has_descended || path->len == 0)) {
            return true;
        } else if (len == 2) {
            buf_truncate(path, excess((size_t)(path_name(path->data) - path->data), 1));
        }
    }
    return reach_of_guard(&bring->lookout, fold(bring, buf_text(path))) > 0;
}

static struct ruling judge_path(struct bring *bring, const struct entry *change)
{
    const char *folded = fold(bring, change->path);
    size_t depth = reach_of_guard(&bring->lookout, folded);
    if (depth)
        return (struct ruling){is_run, depth};
    depth = depth_of(change->path);
    if (strcmp(path_name(folded), RULES_NAME) == 0 &&
        strcmp(path_name(change->path), RULES_NAME) != 0)
        return (struct ruling){uncovers, depth};
    /* A file called HEAD can make its directory a repository, whose settings git then obeys. */
    if ((entry_is_leaf(change) && strcmp(path_name(folded), "head") == 0) ||
        (change->type == ENTRY_SYMLINK && is_passage(&bring->lookout, folded)))
        return (struct ruling){is_run, depth};
    if (change->type == ENTRY_SYMLINK && is_stray_link(bring, change))
        return (struct ruling){leads_astray, depth};
    depth = reach_of_hidden(bring, change->path);
    return (struct ruling){depth ? is_unseen : NULL, depth};
}

/* ---- By the content: an agent that could rewrite the rules could ask for the user's .env ---- */

static bool holds_rules(const char *path)
{
    return strcmp(path_name(path), RULES_NAME) == 0;
}

/* GW_ERR_CONFLICT if they are no longer those that the change describes. */
static gw_code fetch_rules(const gw_sync *sync, const struct entry *change, struct buf *rules,
                           gw_error *error)
{
    if (change->type != ENTRY_FILE)
        return GW_OK;
    struct buf path = {0};
    uint8_t digest[SHA256_LEN];
    gw_read_options options = {.size = sizeof options, .length = RULES_MAX};
    gw_code code =
        buf_printf(&path, "%s/%s", gw_project_directory(sync->project), change->path)
            ? gw_file_read(sync->view, path.data, &options, &rules->data, &rules->len, error)
            : fail_no_memory(error);
    buf_free(&path);
    if (code && code != GW_ERR_NOT_FOUND)
        return code;
    sha256_of(buf_text(rules), rules->len, digest);
    return change->digest && memcmp(digest, change->digest, sizeof digest) == 0
               ? GW_OK
               : fail(error, GW_ERR_CONFLICT, "%.300s keeps changing in the sandbox", change->path);
}

/* The rules of other files stay as they are, or are judged in their own right. So nothing comes to
 * light unless this file has less against it than before. */
static bool is_laxer(const struct manifest *hidden, const char *path, const struct opinions *old,
                     const struct opinions *fresh)
{
    size_t base = (size_t)(path_name(path) - path);
    for (size_t i = 0; i < hidden->count; i++) {
        const struct entry *entry = manifest_at(hidden, i);
        bool is_directory = entry->type == ENTRY_DIRECTORY;
        if (strncmp(entry->path, path, base) == 0 && !is_in_git(entry->path) &&
            opinion_on(fresh, entry->path, is_directory) <
                opinion_on(old, entry->path, is_directory))
            return true;
    }
    return false;
}

static gw_code judge_rules(struct bring *bring, const struct entry *change, struct ruling *ruling,
                           gw_error *error)
{
    struct buf path = {0}, ours = {0}, theirs = {0};
    struct opinions old = {0}, fresh = {0};
    size_t base = (size_t)(path_name(change->path) - change->path);
    gw_code code =
        change->size > RULES_MAX ? GW_OK : fetch_rules(bring->sync, change, &theirs, error);
    if (!code && buf_printf(&path, "%s/%s", bring->sync->folder, change->path) &&
        !load_file(AT_FDCWD, path.data, &ours) && errno != ENOENT && errno != ENOTDIR)
        code = fail_errno(error, errno, "cannot read %s", path.data);
    if (!code && (path.failed || !opinions_read(&old, buf_text(&ours), base) ||
                  !opinions_read(&fresh, buf_text(&theirs), base)))
        code = fail_no_memory(error);
    if (!code &&
        (change->size > RULES_MAX || is_laxer(&bring->lookout.hidden, change->path, &old, &fresh)))
        *ruling = (struct ruling){uncovers, depth_of(change->path)};
    ignore_free(&old.rules);
    ignore_free(&fresh.rules);
    buf_free(&path);
    buf_free(&ours);
    buf_free(&theirs);
    return code;
}

/* ---- Sifting ---- */

static bool is_repository(struct bring *bring, const char *path)
{
    return is_in_git(fold(bring, path));
}

/* The user has copied the agent's version, or made the same change. */
static gw_code is_here_already(struct bring *bring, const struct entry *change, bool *is_here,
                               gw_error *error)
{
    struct file_op local;
    struct tree tree;
    struct entry ours;
    file_op_init(&local, bring->sync->view->client);
    bool ok = tree_open(&tree, bring->sync->folder, 0, &local.channel, NULL) &&
              local.channel.ops->pulse(&local.channel) && tree_describe(&tree, change->path, &ours);
    *is_here = ok && entry_same(&ours, change);
    gw_code code = ok ? GW_OK : file_op_explain(&local, error);
    tree_close(&tree);
    file_op_close(&local);
    return code;
}

static gw_code hold(struct bring *bring, struct entry *change, const struct entry *was,
                    struct ruling ruling, gw_error *error)
{
    change->action = ACTION_REMOVE;
    /* What was once shared, and is ignored by now, is no longer the sync's business. */
    if (!(entry_is_leaf(change) || entry_is_leaf(was)) || (was && ruling.why == is_unseen))
        return GW_OK;
    bool is_here;
    gw_code code = is_here_already(bring, change, &is_here, error);
    if (!code && !is_here)
        report_guarded(&bring->sync->report, change->path, length_of(change->path, ruling.depth),
                       ruling.why);
    else if (!code && ruling.why != is_unseen)
        change->action = ACTION_SETTLE;
    return code;
}

static gw_code sift_one(struct bring *bring, struct entry *change, const struct entry *was,
                        gw_error *error)
{
    bool is_directory = (change->type == ENTRY_MISSING ? was : change)->type == ENTRY_DIRECTORY;
    if (opinions_reach(&bring->excluded, change->path, is_directory)) {
        change->action = ACTION_REMOVE;
        return GW_OK;
    }
    if (opinions_reach(&bring->allowed, change->path, is_directory) &&
        !is_repository(bring, change->path))
        return GW_OK;
    struct ruling ruling = judge_path(bring, change);
    gw_code code = !ruling.why && holds_rules(change->path)
                       ? judge_rules(bring, change, &ruling, error)
                       : GW_OK;
    return code || !ruling.why ? code : hold(bring, change, was, ruling, error);
}

static gw_code read_patterns(struct bring *bring, gw_error *error)
{
    struct buf allowed = {0}, excluded = {0};
    gw_code code = join_patterns(string_list_items(&bring->sync->allow), &allowed, error);
    if (!code && !(code = sync_excluded(bring->sync, &excluded, error)) &&
        !(opinions_read(&bring->allowed, buf_text(&allowed), 0) &&
          opinions_read(&bring->excluded, buf_text(&excluded), 0)))
        code = fail_no_memory(error);
    buf_free(&allowed);
    buf_free(&excluded);
    return code;
}

static gw_code sift(struct pull_filter *filter, const struct manifest *shared,
                    struct manifest *changes, gw_error *error)
{
    struct bring *bring = CONTAINER_OF(filter, struct bring, filter);
    gw_code code = read_patterns(bring, error);
    if (!code)
        code = lookout_take(&bring->lookout, bring->sync, error);
    for (size_t i = 0; !code && i < changes->count; i++) {
        struct entry *change = manifest_at(changes, i);
        code = sift_one(bring, change, manifest_find(shared, change->path), error);
    }
    return !code && (bring->folded.failed || bring->path.failed) ? fail_no_memory(error) : code;
}

static void note_change(void *report, const gw_change *change)
{
    report_add(report, change);
}

gw_code sync_bring(gw_sync *sync, gw_error *error)
{
    struct bring bring = {.filter = {sift, holds_rules}, .sync = sync};
    gw_copy_options options = {sizeof options, .on_change = note_change, .user = &sync->report};
    gw_code code = pull_through(sync->project, sync->folder, &options, &bring.filter, error);
    lookout_free(&bring.lookout);
    ignore_free(&bring.allowed.rules);
    ignore_free(&bring.excluded.rules);
    buf_free(&bring.folded);
    buf_free(&bring.path);
    return code;
}
